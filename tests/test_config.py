import pytest

from actloc import config
from actloc.config_file import MOST_BYTES, read_config
from actloc.errors import UserError
from actloc.workflow.jobs import STEPS

OWN = {"videos": "v", "annotations": "a.csv"}


def test_an_experiment_beats_its_dataset_which_beats_the_top_level():
    loaded = config.load(
        {
            "seed": 1,
            "solver": {"regularization": "1e-2", "method": "bcfw"},
            "datasets": {2024: {**OWN, "seed": 2, "subjects": "frame"}, "jhmdb": {"split": 2}},
            "experiments": {"third": {"seed": 3, "solver": {"regularization": 5}}},
        }
    )
    assert [loaded.settings(*names).seed for names in (["jhmdb"], ["2024"], ["2024", "third"])] == [1, 2, 3]
    solver = loaded.settings("2024", "third").solver
    assert (solver.regularization, solver.method) == (5, "bcfw")
    assert loaded.settings("2024").solver.regularization == 0.01
    assert loaded.settings("2024").subjects == config.WHOLE_FRAME
    assert (loaded.settings("jhmdb").split, loaded.settings("jhmdb").format) == (2, "act")


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"sead": 1}, "unknown key `sead`. Did you mean 'seed'"),
        ({"dataset": {}}, "Did you mean 'datasets'"),
        ({"regularization": 1}, "Did you mean 'solver.regularization'"),
        (
            {"datasets": {"a": {**OWN, "solver": {"metod": 1}}}},
            "`datasets.a.solver.metod`. Did you mean 'method'",
        ),
        ({"datasets": {"a": {"videos": "v"}}}, "dataset 'a': `annotations` is required"),
        ({"datasets": {"../a": OWN}}, "may hold only"),
        ({"datasets": ["a"]}, "must give settings under each name"),
        ({"experiments": {"e": {"holdout": 0.5}}}, "experiment 'e' sets `holdout`"),
        ({"recipes": ["paper_trainig"]}, "unknown recipe 'paper_trainig'. Did you mean 'paper_training'"),
        ({"recipe_book": {"r": {"sead": 1}}}, "unknown key `recipe_book.r.sead`"),
        (config.defaults() | {"recipes": ["paper_training"]}, "'paper_training' would do nothing"),
        ({"experiments": {"e": {"seed": "x"}}}, "experiment 'e': `seed` is 'x'"),
        (OWN, "belong to a dataset"),
        ({"holdout": 20}, "`holdout` is 20"),
        ({"solver": 3}, "`solver` is 3"),
    ],
)
def test_mistakes_are_named(user, message):
    with pytest.raises(UserError, match=message):
        config.load(user)


def test_a_recipe_beats_what_is_above_it_and_yields_to_what_is_beside_it():
    loaded = config.load(
        {
            "recipe_book": {"a": {"seed": 1, "solver": {"steps": 7}}, "b": {"seed": 2, "box_scale": 2}},
            "recipes": ["a", "b"],
            "box_scale": 3,
            "datasets": {"own": {**OWN, "recipes": "paper_training", "solver": {"regularization": 5}}},
            "experiments": {"e": {"recipes": ["a"], "solver": None}},
        }
    )
    top, own, tried = loaded.settings("jhmdb"), loaded.settings("own"), loaded.settings("own", "e")
    assert (top.seed, top.box_scale, top.solver.steps) == (2, 3, 7)
    assert (own.solver.steps, own.solver.regularization, own.constraints.rules) == (30000, 5, "paper")
    assert (tried.seed, tried.solver.steps, tried.solver.regularization) == (1, 7, 5)


def test_settings_that_came_later_are_left_out_of_stamps_at_their_defaults():
    def stamped(**user):
        settings = config.load(user).settings("demo").model_dump(include={"detection", "tracking"})
        return config.without_later_settings(settings)

    assert list(stamped()["detection"]) == ["model", "interval", "still_interval", "pixels", "min_score"]
    assert list(stamped()["tracking"]) == ["start_score", "max_gap", "max_tracks", "motion"]
    assert stamped(tracking={"linker": "klt"})["tracking"]["linker"] == "klt"


def test_a_config_file_may_be_empty_but_not_broken(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("# nothing yet\n")
    assert read_config(path) == {}
    path.write_text("seed: 1\n  solver: 2\n")
    with pytest.raises(UserError, match=r"config\.yaml.*line 2"):
        read_config(path)


def test_names_and_paths_stay_as_typed(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(
        "datasets:\n  007: &first {videos: 2024.10, annotations: 2024-01-05, seed: 010, subset: ~}\n"
        "  1e3: {<<: *first, videos: 1:30}\n"
        "experiments: {off: {tracking: {motion: no}, evaluation: {iou: .5}, solver: {tolerance: 1e-3}}}\n"
    )
    loaded = config.load(read_config(path))
    own = loaded.settings("007", "off")
    assert (own.videos, own.annotations, own.seed, own.subset) == ("2024.10", "2024-01-05", 10, None)
    assert (own.tracking.motion, own.evaluation.iou, own.solver.tolerance) == (False, [0.5], 0.001)
    assert (loaded.settings("1e3").videos, loaded.settings("1e3").seed) == ("1:30", 10)


def test_the_defaults_mean_the_same_as_a_users_file():
    copied = config.load(read_config(config.workflow_folder() / "config.yaml"))
    assert copied.settings("ucf101_24") == config.load({}).settings("ucf101_24")


def doubling(line):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {line.replace('@', f'*a{n}')}\n" for n in range(60)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets: {a: {}}\nseed: 1\ndatasets: {b: {}}\n", "line 3: `datasets` is also on line 1"),
        ("solver: {steps: 1, steps: 2}", "`steps` is also on line 1"),
        (doubling("[@, @]"), "once its aliases are written out"),
        (doubling("{<<: [@, @]}"), "once its aliases are written out"),
        ("solver: &loop {steps: *loop}", "once its aliases are written out"),
        ("seed: " + "[" * 600, "nested far deeper"),
        ("#" * (MOST_BYTES + 1), "at most 250 kB"),
        ("seed: !!python/object/apply:os.getpid []", "cannot be read as YAML"),
        ("seed: !!int x", "cannot be read as YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_yaml_that_would_lose_settings_or_explode_is_refused(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_config(tmp_path / "config.yaml")


def test_a_run_lays_its_files_and_then_its_options_over_the_local_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("{seed: 1, box_scale: 1, holdout: 0.1}")
    (tmp_path / "more.yaml").write_text("{seed: 2, box_scale: 2}")
    settings = config.for_run([tmp_path / "more.yaml"], {"seed": 3}).settings("demo")
    assert (settings.seed, settings.box_scale, settings.holdout) == (3, 2, 0.1)


def test_an_experiment_need_suit_only_the_datasets_that_it_is_run_on():
    loaded = config.load(
        {
            "datasets": {"park": OWN, "road": {**OWN, "subjects": "frame"}},
            "experiments": {"mine": {"imported": {"tracks": "tracks.csv"}}},
        }
    )
    assert loaded.settings("park", "mine").imported.tracks == "tracks.csv"
    with pytest.raises(UserError, match="dataset 'road' under experiment 'mine': `subjects: frame`"):
        loaded.settings("road", "mine")


def test_unknown_names_get_the_nearest():
    with pytest.raises(UserError, match=r"unknown dataset 'dali'\. Did you mean 'daly'"):
        config.load({}).settings("dali")
    with pytest.raises(UserError, match="unknown experiment 'x'"):
        config.load({}).settings("daly", "x")


def test_every_setting_that_shapes_a_result_is_recorded_with_it():
    assert set(config.Settings.model_fields) - set(STEPS["evaluate"].settings) == {
        "device",
        "threads",
        "shards",
        "pretraining",
        "recognition",
    }


def test_the_benchmarks_config_is_valid():
    folder = config.workflow_folder()
    ucf5 = config.load(read_config(folder / "benchmarks/config.yaml")).settings("ucf5")
    assert len(set((folder / ucf5.subset).read_text().split())) == 320
