from harness import Conditions, Hang, Scenario, Workload

scenario = Scenario(
    id="team-stuck",
    title="A batch is larger than the pipe that nobody reads yet",
    workload=Workload(ranks=1),
    fault=Conditions(args={"large": True}),
    symptom=Hang(r"line \d+ in hand_over", patience=0.5),
    fixes={"small-batches": Conditions(args={"large": False})},
)
