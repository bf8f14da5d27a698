rule link:
    """Link detections into tracks."""
    input:
        unpack(wiring.shard("link")),
    output:
        "results/{dataset}/jobs/link-{shard}.done",
    log:
        "results/{dataset}/logs/link-{shard}.log",
    benchmark:
        "results/{dataset}/logs/link-{shard}.tsv"
    threads: wiring.setting("threads")
    resources:
        mem_mb=2000,
    shell:
        STEP


rule recall:
    """How many of the labelled instances the tracks cover."""
    input:
        request=wiring.dataset_request("recall"),
        truth="results/{dataset}/truth.csv",
        tracks=wiring.all_shards("link"),
    output:
        "results/{dataset}/tracks/recall.json",
    log:
        "results/{dataset}/logs/recall.log",
    benchmark:
        "results/{dataset}/logs/recall.tsv"
    threads: 1
    resources:
        mem_mb=2000,
    shell:
        STEP
