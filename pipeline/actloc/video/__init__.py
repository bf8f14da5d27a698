"""Finding, timing and streaming videos."""
