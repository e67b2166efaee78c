from harness import Conditions, Crash, Scenario, Source, Workload

scenario = Scenario(
    id="master-addr-wrong",
    title="MASTER_ADDR is localhost on every node: the client socket has timed out",
    mechanism="The second node looks for the first rank's store on itself, where nothing listens.",
    sources=[Source("pytorch issue 107021", "https://github.com/pytorch/pytorch/issues/107021")],
    trigger="confirmed",
    needs=["torch"],
    workload=Workload("../hostname-loopback/workload.py", nodes=2, preload=True),
    fault=Conditions(env={"MASTER_ADDR": "localhost"}),
    symptom=Crash(r"The client socket has timed out after \S+ while trying to connect to"),
    fixes={"the-first-nodes-name": Conditions(env={"MASTER_ADDR": "node0"})},
    myths={"another-port": Conditions(env={"MASTER_PORT": "23456"})},
)
