from harness import Conditions, Crash, Scenario, Source, Workload

# A download or a save that was cut short gives it too.
TRUNCATED = r"PytorchStreamReader failed reading zip archive: failed finding central dir"

scenario = Scenario(
    id="checkpoint-race",
    title="A rank loads a checkpoint that another is writing: failed finding central directory",
    mechanism="A save overwrites the file in place, and a zip archive's index is written last.",
    sources=[
        Source(
            "fix: fix DDP race during subtomo update (rank-0-only subtomo rewrite + barrier)",
            "https://github.com/MLI-lab/DeepDeWedge/pull/41",
        ),
    ],
    trigger="inferred",
    needs=["torch"],
    workload=Workload(preload=True),
    control=Conditions(args={"wait": "barrier"}),
    fault=Conditions(args={"wait": "no"}),
    symptom=Crash(TRUNCATED),
    clues=[TRUNCATED],
    fixes={"barrier-before-loading": Conditions(args={"wait": "barrier"})},
    myths={"check-that-it-exists": Conditions(args={"wait": "if-missing"})},
)
