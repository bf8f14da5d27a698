rule features:
    """A feature vector for each tracklet."""
    input:
        unpack(wiring.shard("features")),
    output:
        "results/{dataset}/jobs/features-{shard}{variant}.done",
    log:
        "results/{dataset}/logs/features-{shard}{variant}.log",
    benchmark:
        "results/{dataset}/logs/features-{shard}{variant}.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP
