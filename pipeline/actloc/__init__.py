"""Learn to find actions in video from whatever labels you can afford."""

__version__ = "0.1.0"
