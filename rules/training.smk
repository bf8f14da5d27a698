rule constraints:
    """What the labels ask of the tracklets."""
    input:
        unpack(wiring.level("constraints")),
        labels="results/{dataset}/{level}/labels.csv",
    output:
        "results/{dataset}/{level}/constraints.h5",
    log:
        "results/{dataset}/{level}/logs/constraints.log",
    benchmark:
        "results/{dataset}/{level}/logs/constraints.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP


rule solve:
    """Assign labels to tracklets, and learn a classifier."""
    input:
        unpack(wiring.level("solve")),
        labels="results/{dataset}/{level}/labels.csv",
        constraints="results/{dataset}/{level}/constraints.h5",
    output:
        "results/{dataset}/{level}/model.h5",
    log:
        "results/{dataset}/{level}/logs/solve.log",
    benchmark:
        "results/{dataset}/{level}/logs/solve.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP
