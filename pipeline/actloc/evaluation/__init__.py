"""Scoring tubes and tracks against the truth."""
