rule detect:
    """Find the subjects on some of the frames."""
    input:
        unpack(wiring.shard("detect")),
    output:
        "results/{dataset}/jobs/detect-{shard}{variant}.done",
    log:
        "results/{dataset}/logs/detect-{shard}{variant}.log",
    benchmark:
        "results/{dataset}/logs/detect-{shard}{variant}.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP


rule tune:
    """Fine-tune the detector on a level's boxes, with the actions as its classes."""
    input:
        unpack(wiring.tune()),
        labels="results/{dataset}/{level}/labels.csv",
    output:
        "results/{dataset}/{level}/detector.json",
    log:
        "results/{dataset}/{level}/logs/tune.log",
    benchmark:
        "results/{dataset}/{level}/logs/tune.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP
