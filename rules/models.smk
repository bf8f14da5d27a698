rule fetch:
    """Download a model, and record its revision."""
    input:
        request=wiring.model_request(),
    output:
        "results/{dataset}/models/{role}{variant}.json",
    log:
        "results/{dataset}/logs/fetch-{role}{variant}.log",
    benchmark:
        "results/{dataset}/logs/fetch-{role}{variant}.tsv"
    priority: 1  # a missing model is named before the videos are decoded
    localrule: True  # compute nodes may have no network
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP
