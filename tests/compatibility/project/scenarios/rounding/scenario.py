from harness import Conditions, Scenario, Workload, WrongResult

scenario = Scenario(
    id="team-rounding",
    title="Weights that are kept in half precision drift",
    workload=Workload("train.py", ranks=1, launcher="none"),
    fault=Conditions(args={"half": True}),
    symptom=WrongResult(),
    fixes={"full-precision": Conditions(args={"half": False})},
)
