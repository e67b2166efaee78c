from harness import Conditions, Hang, Scenario, Source, Workload

IN_BROADCAST = r'", line \d+ in _sync_params_and_buffers$'

scenario = Scenario(
    id="mtu-blackhole",
    title="The nodes' MTU is larger than the network's: the first large tensor hangs",
    mechanism="A switch drops frames that are too large without a word, and small ones pass.",
    sources=[
        Source("NCCL issue 1957", "https://github.com/NVIDIA/nccl/issues/1957"),
        Source("pytorch issue 130739", "https://github.com/pytorch/pytorch/issues/130739"),
    ],
    needs=["torch"],
    workload=Workload(nodes=2, preload=True),
    fault=Conditions(mtu=9000, switch_mtu=1500),
    symptom=Hang(IN_BROADCAST, evidence="unacknowledged-data"),
    # Any rank that is late leaves the others on this line.
    clues=[IN_BROADCAST, r"writev \S+: Connection timed out"],
    fixes={
        "the-networks-mtu": Conditions(mtu=1500),
        "jumbo-frames-throughout": Conditions(switch_mtu=9000),
    },
    myths={"name-the-interface": Conditions(env={"GLOO_SOCKET_IFNAME": "eth0"})},
)
