"""What the Snakefile asks of Python: which jobs there are, and which must run again. Quick to import."""
