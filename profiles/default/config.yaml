# Snakemake applies this profile by itself.
cores: all
keep-going: true
# actloc locks each dataset's folder in a way that a killed run releases, and the next run mends what it left.
nolock: true
rerun-incomplete: true
# Settings and step versions reach a rule through its request file, so dates tell all.
rerun-triggers: mtime
scheduler: greedy
