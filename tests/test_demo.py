import json
import os
import subprocess
import sys

from actloc import config


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    site, folder = tmp_path / "site", tmp_path / "empty"
    folder.mkdir()
    # Half of the clips, which come in turns of the three actions, and the test clips last.
    (folder / "half.txt").write_text("\n".join(f"clip{number:02}" for number in range(12, 30)))
    (folder / "config.yaml").write_text("datasets: {demo: {subset: half.txt}}")
    install = ["pip", "install", "--quiet", "--no-deps", "--target", site, config.workflow_folder()]
    subprocess.run([sys.executable, "-m", *install], check=True)
    done = subprocess.run(
        [site / "bin/actloc", "run", "--cores", "2"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert str(site / "actloc/bundled") in done.stderr
    assert "synthetic" in done.stdout and "results/demo/full/" in done.stdout
    for level in ("video_level", "temporal_point", "full"):
        assert json.loads((folder / "results/demo" / level / "map.json").read_text())["map"]["0.2"] > 0.8
