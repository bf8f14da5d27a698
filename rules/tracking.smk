rule link:
    """Link detections into tracks."""
    input:
        unpack(wiring.shard("link")),
    output:
        "results/{dataset}/jobs/link-{shard}{variant}.done",
    log:
        "results/{dataset}/logs/link-{shard}{variant}.log",
    benchmark:
        "results/{dataset}/logs/link-{shard}{variant}.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP


rule recall:
    """How many of the labelled instances the tracks cover."""
    input:
        unpack(wiring.recall()),
        truth="results/{dataset}/truth.csv",
    output:
        "results/{dataset}/tracks{variant}/recall.json",
    log:
        "results/{dataset}/logs/recall{variant}.log",
    benchmark:
        "results/{dataset}/logs/recall{variant}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP
