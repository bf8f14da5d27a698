rule localize:
    """Find tubes in the test videos."""
    input:
        request=wiring.level_request("localize"),
        model="results/{dataset}/{level}/model.h5",
        videos="results/{dataset}/truth.json",
        features=wiring.all_shards("features"),
    output:
        "results/{dataset}/{level}/tubes.csv",
    log:
        "results/{dataset}/{level}/logs/localize.log",
    benchmark:
        "results/{dataset}/{level}/logs/localize.tsv"
    threads: 1
    resources:
        mem_mb=4000,
    shell:
        STEP


rule evaluate:
    """Score the tubes, and record how they were made."""
    input:
        request=wiring.level_request("evaluate"),
        tubes="results/{dataset}/{level}/tubes.csv",
        truth="results/{dataset}/truth.csv",
        summary="results/{dataset}/truth.json",
        model="results/{dataset}/{level}/model.h5",
        constraints="results/{dataset}/{level}/constraints.h5",
        notes="results/{dataset}/{level}/labels.json",
        recall="results/{dataset}/tracks/recall.json",
    output:
        "results/{dataset}/{level}/map.json",
    log:
        "results/{dataset}/{level}/logs/evaluate.log",
    benchmark:
        "results/{dataset}/{level}/logs/evaluate.tsv"
    threads: 1
    resources:
        mem_mb=4000,
    shell:
        STEP
