"""Cutting tracks into tracklets, and describing each with a vector."""
