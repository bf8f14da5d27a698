"""Time and memory at the usual size and at ten times it: a script per topic."""
