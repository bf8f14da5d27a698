"""The commands that use no network start without PyTorch, which takes seconds to import."""

import subprocess
import sys

import numpy as np

from actloc import store
from actloc.demo.clips import write_video

SCRIPT = """
import sys
from actloc.cli import main

for command in sys.argv[1:]:
    sys.argv = ["actloc", *command.split()]
    try:
        main()
    except SystemExit as end:
        assert not end.code, command
    assert "torch" not in sys.modules, command
"""


def test_help_init_inspect_and_evaluate_import_no_torch(tmp_path):
    write_video(tmp_path / "videos/a.mp4", np.zeros((5, 32, 32, 3), np.uint8))
    (tmp_path / "labels.csv").write_text("video,label,start_frame,end_frame,split\na,wave,1,3,train\n")
    (tmp_path / "truth.csv").write_text("video,label,start_frame,end_frame\na,wave,1,3\n")
    (tmp_path / "found.csv").write_text("video,label,start_frame,end_frame,score\na,wave,1,3,0.9\n")
    with store.create(tmp_path / "a.h5", "tracks", {}) as file:
        store.put(file, "boxes", [1], "a box")
    commands = ["--help", "init videos labels.csv --complete", "inspect a.h5", "evaluate truth.csv found.csv"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(said in done.stdout for said in ("Usage", "Wrote config.yaml", "a box", '"map"'))
