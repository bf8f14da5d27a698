# The rules only wire steps together. What must run again is decided in actloc.workflow.
import shlex
import sys

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

min_version("9.20")

from actloc.config import NAME
from actloc.workflow import conda as conda_jobs, slurm
from actloc.workflow.resources import Needs
from actloc.workflow.wiring import Wiring

wiring = Wiring(workflow.config_settings.config, workflow.is_main_process, workflow.overwrite_configfiles)
needs = Needs(wiring.plan, workflow)

# Snakemake's own interpreter, so that no environment needs activating.
PYTHON, ENVIRONMENT = shlex.quote(sys.executable), None
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    PYTHON, ENVIRONMENT = conda_jobs.PYTHON, conda_jobs.environment(workflow.is_main_process)
STEP = (
    PYTHON
    + " -P -m actloc step {input.request:q} --threads {threads} --device {resources.device} --log {log:q}"
)


wildcard_constraints:
    dataset=NAME,
    level="[^/]+",
    shard=r"\d+",
    variant=r"(\+[\w.-]+)?",
    kind="timelines|detections|tracks|features",
    role="detection|features|tower",


rule all:
    input:
        wiring.default_targets,


include: "rules/decode.smk"
include: "rules/models.smk"
include: "rules/detection.smk"
include: "rules/tracking.smk"
include: "rules/features.smk"
include: "rules/imported.smk"
include: "rules/labels.smk"
include: "rules/training.smk"
include: "rules/evaluation.smk"
include: "rules/pretraining.smk"


onstart:
    slurm.cancel_orphans(wiring.plans, wiring.config.datasets)
    wiring.start(remote=workflow.non_local_exec)


onsuccess:
    wiring.print_scores()


onerror:
    wiring.print_errors()
