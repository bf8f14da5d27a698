"""Tubes as the authors' code cuts them. Its lengths are in frames, whatever the video's rate."""

from functools import partial

import numpy as np
from scipy import ndimage

from actloc.features.tracklets import Tracklets
from actloc.localization.cutting import Found, mean_of_best
from actloc.overlap import survivors, tube_iou
from actloc.tubes import Tubes

MEDIAN = 25
EDGE = 10  # beyond its ends, a track scores the median of its first or last so many
SHORTEST = 22
BEST = 40  # a tube is scored by its best so many
CELLS_AT_ONCE = 2**21  # boxes times classes
# The thresholds that calibration tries, in unscaled scores. The first keeps whole tracks.
THRESHOLDS = np.array([-1e7, *np.linspace(-0.2, 0.4, 13)])


def own_class(labels: list[str] | None, classes: list[str]) -> np.ndarray | None:
    """(tracks, classes): a tuned detector's track is a candidate only for its own action."""
    return None if labels is None else np.array(labels, str)[:, None] == np.array(classes)


def find_tubes(
    scores: np.ndarray,
    tracklets: Tracklets,
    tracks: Tubes,
    thresholds: np.ndarray,
    nms: float,
    may: np.ndarray | None = None,
) -> Found:
    """`scores` is (tracklets, classes), `thresholds` by class, and `may` (tracks, classes)."""
    along = np.lexsort((tracklets.start, tracklets.track))
    lengths, track, frame = (tracklets.end - tracklets.start + 1)[along], tracks.owners, tracks.frames
    runs, step = [], max(CELLS_AT_ONCE // (len(track) + 1), 1)
    for lowest in range(0, scores.shape[1], step):
        some = slice(lowest, lowest + step)
        by_frame = np.repeat(scores[along, some], lengths, axis=0)
        smooth = np.concatenate([by_frame[:0], *map(_median, np.split(by_frame, tracks.offsets)[1:])])
        above = (smooth >= thresholds[some]) & (True if may is None else may[track, some])
        labels, first, last = _runs(above, track)
        labels, first, last = (values[last - first + 1 >= SHORTEST] for values in (labels, first, last))
        runs.append((lowest + labels, first, last, mean_of_best(smooth, labels, first, last, BEST)))

    labels, first, last, score = map(np.concatenate, zip(*runs, strict=True))
    ranked = np.argsort(-score, kind="stable")
    source, start, end = track[first], frame[first], frame[last]
    candidates = tracks.cut(source[ranked], start[ranked], end[ranked])
    overlap = partial(tube_iou, candidates)
    kept = ranked[survivors(labels[ranked], candidates.start, candidates.end, overlap, nms)]
    return Found(tracks.cut(source[kept], start[kept], end[kept]), labels[kept], score[kept], source[kept])


def _runs(above: np.ndarray, track: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class, first row and last row of each unbroken run within a track."""
    joined = above[1:] & above[:-1] & (track[1:] == track[:-1])[:, None]
    opens, closes = above.copy(), above.copy()
    opens[1:] &= ~joined
    closes[:-1] &= ~joined
    labels, first = np.nonzero(opens.T)
    return labels, first, np.nonzero(closes.T)[1]


def _median(scores: np.ndarray) -> np.ndarray:
    reach = MEDIAN // 2
    before, after = (np.tile(np.median(edge, axis=0), (reach, 1)) for edge in (scores[:EDGE], scores[-EDGE:]))
    padded = np.concatenate([before, scores, after])
    # As one long row, for which SciPy has a much faster filter. The padding keeps the classes apart.
    return np.asarray(
        ndimage.median_filter(padded.T.ravel(), MEDIAN).reshape(-1, len(padded)).T[reach:-reach]
    )
