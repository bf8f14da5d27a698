rule decode:
    """Each video's timeline, size, rotation and shot cuts."""
    input:
        unpack(wiring.shard("decode")),
    output:
        "results/{dataset}/jobs/decode-{shard}.done",
    log:
        "results/{dataset}/logs/decode-{shard}.log",
    benchmark:
        "results/{dataset}/logs/decode-{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP
