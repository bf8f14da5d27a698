rule fetch:
    """Download a model, and record its revision."""
    input:
        request=wiring.model_request(),
    output:
        "results/{dataset}/models/{role}.json",
    log:
        "results/{dataset}/logs/fetch-{role}.log",
    benchmark:
        "results/{dataset}/logs/fetch-{role}.tsv"
    threads: 1
    resources:
        mem_mb=1000,
    shell:
        STEP
