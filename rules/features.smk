rule features:
    """A feature vector for each tracklet."""
    input:
        unpack(wiring.shard("features")),
    output:
        "results/{dataset}/jobs/features-{shard}.done",
    log:
        "results/{dataset}/logs/features-{shard}.log",
    benchmark:
        "results/{dataset}/logs/features-{shard}.tsv"
    threads: wiring.setting("threads")
    resources:
        mem_mb=4000,
    params:
        device=wiring.setting("device"),
    shell:
        STEP + " --device {params.device}"
