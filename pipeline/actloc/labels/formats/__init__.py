"""Readers of the annotation files that benchmarks publish."""
