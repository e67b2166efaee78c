from harness import Conditions, Crash, Scenario, Source, Workload

# A rank that fails of anything leaves these lines on its peers, so elsewhere they are only clues.
CLOSED = r"Connection closed by peer \[(?!127\.)[\d.]+\]"
RESET = r"(Read error|writev) \[(?!127\.)[\d.]+\]:\d+: (Connection reset by peer|Broken pipe)"

scenario = Scenario(
    id="node-lost",
    title="A node dies in mid-run, and the survivors blame the network: connection closed by peer",
    mechanism="The dead node logs nothing, and the others see only that its sockets have closed.",
    sources=[
        Source("Kubeflow Trainer issue 1638", "https://github.com/kubeflow/trainer/issues/1638"),
    ],
    trigger="confirmed",
    needs=["torch"],
    workload=Workload(nodes=2, launcher="torchrun"),
    fault=Conditions(on={1: Conditions(kill_at="step-3")}),
    symptom=Crash(CLOSED, RESET, evidence="struck-node"),
    clues=[CLOSED, RESET, r"lost communication with a remote daemon"],
    fixes={"restart-on-the-survivors": Conditions(restarts=1, min_nodes=1)},
    myths={"a-longer-timeout": Conditions(args={"timeout-minutes": 240})},
)
