from harness import Conditions, ControlPeak, Crash, Scenario, Workload

scenario = Scenario(
    id="team-too-big",
    title="The index does not fit in memory",
    workload=Workload(ranks=1),
    fault=Conditions(memory=ControlPeak(minus="32m")),
    symptom=Crash(evidence="oom-kill"),
    fixes={"more-memory": Conditions(memory=ControlPeak(plus="64m"))},
)
