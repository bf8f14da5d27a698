"""Synthetic footage, so that the whole pipeline can be tried without a dataset."""
