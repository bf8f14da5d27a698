"""The sizes past which training would run out of memory, refused before it starts."""

from actloc.constraints.layers import Asked
from actloc.constraints.scene import Scene
from actloc.errors import UserError

# Tracklets times classes. 8 hours of 8 tracks and 240 classes are 173 million.
MOST_CELLS_OF_A_VIDEO = 200_000_000
# Each tracklet, times the labels that its video may take. The solver keeps all of these in memory.
MOST_CHOICES = 200_000_000


def check_video(video: str, scene: Scene, classes: list[str]) -> None:
    if len(scene.tracklets) * len(classes) > MOST_CELLS_OF_A_VIDEO:
        most = MOST_CELLS_OF_A_VIDEO // len(classes)
        raise UserError(
            f"{video}: has {len(scene.tracklets):,} tracklets, and with {len(classes)} actions a video may "
            f"have {most:,}. Cut it into parts, or lower `tracking.max_tracks`."
        )


class Size:
    """Of all the videos so far."""

    def __init__(self) -> None:
        self.choices = 0

    def add(self, video: Asked) -> None:
        self.choices += len(video) * int(video.freed(only_marked=True).allowed.any(axis=0).sum())
        if self.choices > MOST_CHOICES:
            raise UserError(
                f"the training videos' tracklets, times the labels that each video may take, are more than "
                f"{MOST_CHOICES:,}. Train on a `subset`, or cut videos with many actions into parts."
            )
