rule spatial:
    """Download the frozen tower, and settle the resolution for this machine."""
    input:
        unpack(wiring.two_stream("spatial")),
    output:
        "results/{dataset}/pretraining/spatial.json",
    log:
        "results/{dataset}/logs/spatial.log",
    benchmark:
        "results/{dataset}/logs/spatial.tsv"
    localrule: True  # compute nodes may have no network
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP


rule footage:
    """Small grey frames of each video, their flow, and the frozen tower's vectors of a few."""
    input:
        unpack(wiring.two_stream("footage")),
        spatial="results/{dataset}/pretraining/spatial.json",
    output:
        "results/{dataset}/jobs/footage-{run}.done",
    log:
        "results/{dataset}/logs/footage-{run}.log",
    benchmark:
        "results/{dataset}/logs/footage-{run}.tsv"
    wildcard_constraints:
        run="dataset|unlabelled",
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP


rule pretrain:
    """Teach the motion tower the order of frames, which picture they go with, and what moves where."""
    input:
        unpack(wiring.two_stream("pretrain")),
        truth="results/{dataset}/truth.csv",
        footage="results/{dataset}/jobs/footage-dataset.done",
    output:
        "results/{dataset}/pretraining/motion.safetensors",
        "results/{dataset}/pretraining/pretext.safetensors",
        "results/{dataset}/pretraining/pretraining.json",
    log:
        "results/{dataset}/logs/pretrain.log",
    benchmark:
        "results/{dataset}/logs/pretrain.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP


rule recognise:
    """Fine-tune the motion tower from one start with one seed, and run it on the test videos."""
    input:
        unpack(wiring.two_stream("recognise")),
        truth="results/{dataset}/truth.csv",
        footage="results/{dataset}/jobs/footage-dataset.done",
    output:
        "results/{dataset}/recognition/runs/{run}.h5",
    log:
        "results/{dataset}/logs/recognise-{run}.log",
    benchmark:
        "results/{dataset}/logs/recognise-{run}.tsv"
    wildcard_constraints:
        run=r"(random|pretrained)-\d+",
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP


rule compare:
    """Score both starts, alone and with the spatial tower, and the pretext task on the test videos."""
    input:
        unpack(wiring.two_stream("compare")),
        truth="results/{dataset}/truth.csv",
        footage="results/{dataset}/jobs/footage-dataset.done",
        pretext="results/{dataset}/pretraining/pretext.safetensors",
    output:
        "results/{dataset}/recognition/comparison.json",
        "results/{dataset}/recognition/report.html",
    log:
        "results/{dataset}/logs/compare.log",
    benchmark:
        "results/{dataset}/logs/compare.tsv"
    conda:
        ENVIRONMENT
    threads: needs.threads
    resources:
        **needs.asked,
    shell:
        STEP
