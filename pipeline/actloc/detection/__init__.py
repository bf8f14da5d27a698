"""Finding the subjects on some of a video's frames."""
