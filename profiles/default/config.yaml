# Snakemake applies this profile by itself, and over any --profile.
__use_yte__: true
__definitions__:
  - import os, sys
# Left to a --profile, if there is one: the login node's cores would limit each cluster job's threads.
?if not (os.environ.get("SNAKEMAKE_PROFILE") or any(word.startswith("--profile") for word in sys.argv)):
  cores: all
keep-going: true
# actloc locks each dataset's folder in a way that a killed run releases, and the next run mends what it left.
nolock: true
rerun-incomplete: true
# Settings and step versions reach a rule through its request file, so dates tell all.
rerun-triggers: mtime
scheduler: greedy
# Requests are written while the jobs are planned, so Snakemake must not list folders ahead of that.
max-inventory-time: 0
