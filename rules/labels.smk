rule truth:
    """The annotations as one label table, in frames and pixels."""
    input:
        request=wiring.dataset_request("truth"),
        timelines=wiring.all_shards("decode"),
    output:
        "results/{dataset}/truth.csv",
        "results/{dataset}/truth.json",
    log:
        "results/{dataset}/logs/truth.log",
    benchmark:
        "results/{dataset}/logs/truth.tsv"
    threads: 1
    resources:
        mem_mb=4000,
    shell:
        STEP


rule labels:
    """The training videos' labels, reduced to a level."""
    input:
        request=wiring.level_request("labels"),
        truth="results/{dataset}/truth.csv",
        timelines=wiring.all_shards("decode"),
    output:
        "results/{dataset}/{level}/labels.csv",
        "results/{dataset}/{level}/labels.json",
    log:
        "results/{dataset}/{level}/logs/labels.log",
    benchmark:
        "results/{dataset}/{level}/logs/labels.tsv"
    threads: 1
    resources:
        mem_mb=4000,
    shell:
        STEP
