"""Turning the rows of a label table into constraints on tracklets."""
