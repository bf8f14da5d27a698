import numpy as np
import pandas as pd
import pytest

from actloc import config
from actloc.evaluation.video_map import evaluate
from actloc.features.tracklets import Tracklets
from actloc.labels.table import complete, read_table
from actloc.localization import cutting
from actloc.overlap import tube_iou
from actloc.tubes import Tubes
from actloc.video.timeline import Timeline

SETTINGS = config.Localization(smoothing=1.0, threshold=0.3, nms=0.2)
TIMELINE = Timeline(np.arange(160) / 25, 25, 320, 240, 0, np.empty(0, int))


def still(start, end, x):
    return start, np.tile(np.float32([x, 0, x + 50, 100]), (end - start + 1, 1))


def find(tracks, scores_of, settings=SETTINGS):
    tubes = Tubes.stack(*zip(*tracks, strict=True)) if tracks else Tubes.stack([], [])
    tracklets = Tracklets.cut(tubes, TIMELINE.units(0.32))
    return cutting.find_tubes(scores_of(tracklets), tracklets, tubes, TIMELINE, 0.32, settings)


def spans(found):
    return list(zip(found.labels, found.tubes.start, found.tubes.end, strict=True))


def test_the_median_bridges_a_dip_and_drops_a_blip():
    row = np.array([0, 0, 1, 1, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.5])
    assert spans(find([still(0, 159, 0)], lambda _: row[:, None])) == [(0, 16, 55), (0, 144, 159)]


def test_a_faint_track_gives_a_weak_whole_tube_and_background_none():
    found = find(
        [still(0, 159, x) for x in (0, 100, 200)], lambda cut: np.array([0.1, 1, 0.01])[cut.track, None]
    )
    assert spans(found) == [(0, 0, 159)] * 2
    assert found.scores[0] == pytest.approx(10 * found.scores[1])


@pytest.mark.parametrize(("weaker", "stronger"), [(0.1, 0), (0.5, 1)])
def test_weak_and_outscored_tubes_are_limited_and_strong_ones_never(weaker, stronger):
    tracks = [still(0, 159, 60 * number) for number in range(20)]
    found = find(
        tracks, lambda cut: np.stack([weaker + cut.track / 200, np.full(len(cut), stronger)], axis=1)
    )
    assert list(np.bincount(found.labels, minlength=2)) == [cutting.MOST_FAINT, 20 * stronger]
    assert found.tubes.boxes[found.tubes.offsets[-1], 0] == 60 * 15


def test_no_tracks_give_no_tubes():
    assert find([], lambda _: np.empty((0, 2))).as_csv("v", ["a", "b"]) == ""


def test_perfect_scores_on_perfect_tracks_give_full_marks(tmp_path):
    tracks = [still(3, 20, 0), still(10, 159, 100), still(70, 71, 200)]
    found = find(tracks, lambda cut: np.eye(2)[cut.track % 2])
    video, classes = '=a,"b" 5%d', ["a", "b, c"]
    (tmp_path / "tubes.csv").write_text(cutting.HEADER + found.as_csv(video, classes))
    rows = [
        (video, classes[number % 2], number, start + step, *box)
        for number, (start, boxes) in enumerate(tracks)
        for step, box in enumerate(boxes)
    ]
    truth = pd.DataFrame(rows, columns=cutting.HEADER.split(",")[:-1])
    assert evaluate(complete(truth), read_table(tmp_path / "tubes.csv"))["map"]["0.5:0.95"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_suppression_keeps_what_the_obvious_loop_keeps(seed):
    random = np.random.default_rng(seed)
    tracks = [still(*np.sort(random.integers(160, size=2)), random.uniform(0, 60)) for _ in range(8)]

    def scores_of(cut):
        return np.random.default_rng(seed).uniform(0, 0.8, (len(cut), 3))

    every = find(tracks, scores_of, SETTINGS.model_copy(update={"nms": 1}))
    kept = []
    for tube in range(len(every.tubes)):
        rivals = np.array([other for other in kept if every.labels[other] == every.labels[tube]], int)
        if not (tube_iou(every.tubes, rivals, np.full(len(rivals), tube)) > 0.2).any():
            kept.append(tube)
    assert len(kept) < len(every.tubes)
    assert spans(find(tracks, scores_of)) == [spans(every)[tube] for tube in kept]
