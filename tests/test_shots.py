import cv2
import numpy as np
import pytest

from actloc.video.decode import decode
from actloc.video.shots import THUMBNAIL, find_cuts

WIDTH, HEIGHT = THUMBNAIL
RATE = 25.0


def shot(seed, places):
    """Views of one random landscape, from each of these places."""
    blobs = np.random.default_rng(seed).integers(0, 256, (HEIGHT // 8, 100, 3), np.uint8)
    landscape = cv2.resize(blobs, (800, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return [landscape[:, x : x + WIDTH].copy() for x in places]


@pytest.mark.parametrize("places", [[0] * 21, range(21), np.repeat(range(7), 3)])
def test_a_cut_is_the_first_frame_of_its_shot(places):
    assert find_cuts(shot(0, places) + shot(1, places) + shot(2, places), RATE).tolist() == [21, 42]


def test_a_cut_between_plain_pictures():
    black, white = (np.full((HEIGHT, WIDTH, 3), level, np.uint8) for level in (0, 255))
    assert find_cuts([black] * 20 + [white] * 20, RATE).tolist() == [20]


@pytest.mark.parametrize(
    "places",
    [np.repeat(range(0, 300, 20), 3), [0] * 20 + [5] * 20, range(0, 600, 15)],
    ids=["repeated frames", "a knock to the camera", "a fast pan"],
)
def test_a_moving_camera_makes_no_cut(places):
    assert find_cuts(shot(0, places), RATE).size == 0


def test_a_change_of_light_makes_no_cut():
    frames = shot(0, range(40))
    assert find_cuts(frames[:20] + [frame // 3 for frame in frames[20:]], RATE).size == 0


def test_colour_noise_in_a_grey_picture_makes_no_cut():
    grey = [frame[..., :1].repeat(3, axis=2) // 2 for frame in shot(0, range(40))]
    tinted = [frame + np.array([4, 0, 0], np.uint8) for frame in grey[20:]]
    assert find_cuts(grey[:20] + tinted, RATE).size == 0


def test_a_shot_is_not_shorter_than_a_blink():
    assert find_cuts(shot(0, range(20)) + shot(1, range(6)) + shot(2, range(20)), RATE).tolist() == [20]


def test_decoding_finds_the_cuts(tmp_path):
    path = tmp_path / "two shots.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), RATE, THUMBNAIL)
    for frame in shot(0, range(20)) + shot(1, range(15)):
        writer.write(frame)
    writer.release()
    assert decode(path).shots.tolist() == [[0, 19], [20, 34]]


def test_real_footage_with_repeated_frames_is_one_shot(real_data):
    [path] = real_data.glob("ucf5/videos/Biking/v_Biking_g10_c01.*")
    assert decode(path).cuts.size == 0
