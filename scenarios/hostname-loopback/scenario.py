from harness import Conditions, Crash, Scenario, Source, Workload

scenario = Scenario(
    id="hostname-loopback",
    title="A node's own name resolves to 127.0.1.1: Gloo connectFullMesh failed",
    mechanism="gloo listens where its host's name points, and tells its peers to connect there.",
    sources=[
        Source("aws-do-eks pull request 69", "https://github.com/aws-samples/aws-do-eks/pull/69"),
        Source("SimDINO issue 15", "https://github.com/RobinWu218/SimDINO/issues/15"),
    ],
    trigger="confirmed",
    needs=["torch"],
    workload=Workload(nodes=2, preload=True),
    # As Debian and Ubuntu write the hosts file of a machine with no fixed address.
    fault=Conditions(on={n: Conditions(hosts={f"node{n}": "127.0.1.1"}) for n in (0, 1)}),
    symptom=Crash(r"Gloo connectFullMesh failed", evidence="loopback-listener"),
    clues=[r"Connection refused, remote=\[127\.", r"connectFullMesh failed with \S+ no error"],
    fixes={
        "name-the-interface": Conditions(env={"GLOO_SOCKET_IFNAME": "eth0"}),
        "true-hosts-entries": Conditions(hosts={"node0": "10.213.0.1", "node1": "10.213.0.2"}),
    },
    myths={"nccl-variable": Conditions(env={"NCCL_SOCKET_IFNAME": "eth0"})},
)
