import cv2
import h5py
import numpy as np
import pytest

from actloc.features.motion import CELLS, WIDTH, MotionMeter, speeds, vertical_speed
from scenes import seen_of


def measure(tmp_path, rate, rise, pan):
    """A patch of 100 pixels that rises, while the camera pans; both in pixels a second."""
    random = np.random.default_rng(0)
    wall, patch = (cv2.blur(random.integers(256, size=(n, n, 3), dtype=np.uint8), (5, 5)) for n in (600, 100))
    seen = seen_of(
        [(0, np.tile(np.float32([100, 80, 200, 180]), (rate // 3, 1)))], frames=rate // 3, rate=rate
    )
    timeline = type(seen.timeline)(seen.timeline.times, rate, 320, 240, 0, np.empty(0, int))
    with h5py.File(tmp_path / "motion.h5", "w") as file:
        meter = MotionMeter(file, timeline, timeline.units(0.32), seen.tracks.tubes, seen.tracklets)
        for frame in meter.wants:
            up, across = (round(speed * frame / rate) for speed in (rise, pan))
            image = wall[:240, across : across + 320].copy()
            image[85 - up : 185 - up, 100 - across : 200 - across] = patch
            meter.see(frame, image)
        return file["motion"][:1].astype(float)


@pytest.mark.parametrize("rate", [10, 25, 60])
def test_speeds_are_in_box_sizes_a_second_against_the_camera_at_any_rate(tmp_path, rate):
    rising, panning = measure(tmp_path, rate, 50, 0), measure(tmp_path, rate, 0, 50)
    down, up = rising[0, : 4 * CELLS].reshape(4, 2, 4)[1:3, 1, 2:].mean(axis=0)
    assert (down, up) == pytest.approx((0, 50 / 120), abs=0.08)
    assert vertical_speed(panning) < 0.05 < 0.2 < vertical_speed(rising)
    assert panning[0, -3] == pytest.approx(50 / 120, abs=0.08) and panning[0, :-3].max() < 0.1


def test_a_mirror_image_moves_the_same_and_any_box_has_speeds():
    flow = cv2.blur(np.random.default_rng(0).normal(size=(41, 81, 2)).astype(np.float32), (5, 5))
    mirrored = np.ascontiguousarray(flow[:, ::-1] * np.float32([-1, 1]))
    assert speeds(flow, np.array([[10.0, 5, 40, 35]])) == pytest.approx(
        speeds(mirrored, np.array([[41.0, 5, 71, 35]])), abs=1e-5
    )
    odd = speeds(flow, np.array([[5.0, 5, 5, 5], [-50, -50, 500, 500], [90, 50, 99, 60]]))
    assert odd.shape == (3, WIDTH) and np.isfinite(odd).all()
