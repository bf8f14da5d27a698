# The jobs' environment under `--sdm conda`. actloc.workflow.conda adds the libraries that pyproject.toml declares.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - immutables # Snakemake needs it, and pip would have to compile it
