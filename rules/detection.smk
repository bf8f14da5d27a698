rule detect:
    """Find the subjects on some of the frames."""
    input:
        unpack(wiring.shard("detect")),
    output:
        "results/{dataset}/jobs/detect-{shard}.done",
    log:
        "results/{dataset}/logs/detect-{shard}.log",
    benchmark:
        "results/{dataset}/logs/detect-{shard}.tsv"
    threads: wiring.setting("threads")
    resources:
        mem_mb=4000,
    params:
        device=wiring.setting("device"),
    shell:
        STEP + " --device {params.device}"
