"""Linking detections into tracks that have a box on every frame."""
