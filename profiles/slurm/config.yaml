# `actloc run --profile slurm`. docs/cluster.md says how to add an account and partitions.
executor: slurm
jobs: 100 # queued or running at once
cores: 1024 # the most for one job; the setting `threads` is the real limit
local-cores: 1 # the login node only downloads models
retries: 2 # each with twice the memory and time
set-resource-scopes:
  runtime: local # so that `--resources runtime=N` caps each job, and not their sum
latency-wait: 120 # NFS can hide a new file from other machines for a minute
slurm-jobname-prefix: actloc
