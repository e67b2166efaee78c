from harness import Conditions, Crash, Scenario, Workload

scenario = Scenario(
    id="team-on-gpu",
    title="Two ranks are started for one GPU",
    stand_in="One GPU stands in for a node of eight",
    needs=["torch", "torchrun"],
    workload=Workload(ranks=1, preload=True),
    control=Conditions(gpus=1, user="1000:1000", cap_add=["IPC_LOCK"]),
    fault=Conditions(launcher="torchrun", ranks=2),
    symptom=Crash("invalid device ordinal"),
    fixes={"one-rank": Conditions(ranks=1)},
)
