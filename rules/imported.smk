rule take_in:
    """Check a user's own list of videos, detections, tracks or features, and store them as caches."""
    input:
        unpack(wiring.imported()),
    output:
        "results/{dataset}/jobs/import_{kind}-all{variant}.done",
    log:
        "results/{dataset}/logs/import_{kind}{variant}.log",
    benchmark:
        "results/{dataset}/logs/import_{kind}{variant}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.asked,
    shell:
        STEP
