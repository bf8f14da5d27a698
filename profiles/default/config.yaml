# Snakemake applies this profile by itself.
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
