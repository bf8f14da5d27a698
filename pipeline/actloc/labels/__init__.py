"""Annotations in, label tables out: reading, splitting, aligning with videos, and reducing to a level."""
