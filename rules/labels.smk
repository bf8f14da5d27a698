rule truth:
    """The annotations as one label table, in frames and pixels."""
    input:
        unpack(wiring.truth()),
    output:
        "results/{dataset}/truth.csv",
        "results/{dataset}/truth.json",
    log:
        "results/{dataset}/logs/truth.log",
    benchmark:
        "results/{dataset}/logs/truth.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP


rule labels:
    """The training videos' labels, reduced to a level."""
    input:
        unpack(wiring.level("labels")),
        truth="results/{dataset}/truth.csv",
    output:
        "results/{dataset}/{level}/labels.csv",
        "results/{dataset}/{level}/labels.json",
    log:
        "results/{dataset}/{level}/logs/labels.log",
    benchmark:
        "results/{dataset}/{level}/logs/labels.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP
