rule localize:
    """Find tubes in the test videos."""
    input:
        unpack(wiring.level("localize")),
        model="results/{dataset}/{level}/model.h5",
        videos="results/{dataset}/truth.json",
    output:
        "results/{dataset}/{level}/tubes.csv",
    log:
        "results/{dataset}/{level}/logs/localize.log",
    benchmark:
        "results/{dataset}/{level}/logs/localize.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP


rule evaluate:
    """Score the tubes, and record how they were made."""
    input:
        unpack(wiring.level("evaluate")),
        tubes="results/{dataset}/{level}/tubes.csv",
        truth="results/{dataset}/truth.csv",
        summary="results/{dataset}/truth.json",
        model="results/{dataset}/{level}/model.h5",
        constraints="results/{dataset}/{level}/constraints.h5",
        notes="results/{dataset}/{level}/labels.json",
    output:
        "results/{dataset}/{level}/map.json",
    log:
        "results/{dataset}/{level}/logs/evaluate.log",
    benchmark:
        "results/{dataset}/{level}/logs/evaluate.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP


rule report:
    """One offline page: every level that the labels allow, side by side."""
    input:
        unpack(wiring.report()),
        truth="results/{dataset}/truth.csv",
        summary="results/{dataset}/truth.json",
    output:
        "results/{dataset}/report.html",
    log:
        "results/{dataset}/logs/report.log",
    benchmark:
        "results/{dataset}/logs/report.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP
