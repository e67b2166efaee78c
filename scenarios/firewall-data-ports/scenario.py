from harness import Conditions, Crash, Scenario, Source, Workload

PINNED = range(40000, 40200)

scenario = Scenario(
    id="firewall-data-ports",
    title="A firewall admits the master port alone: Gloo connectFullMesh failed",
    mechanism="Ranks meet at the master port, and then connect to each other on ephemeral ones.",
    sources=[Source("Open MPI issue 6297", "https://github.com/open-mpi/ompi/issues/6297")],
    needs=["torch"],
    workload=Workload("../hostname-loopback/workload.py", nodes=2, preload=True),
    fault=Conditions(open_ports=[29500]),
    symptom=Crash(r"Gloo connectFullMesh failed", evidence="unanswered-connection"),
    clues=[r"Connect timeout \[none\]", r"daemon was unable to complete a TCP connection"],
    fixes={
        "pin-a-range-and-open-it": Conditions(ephemeral_ports=PINNED, open_ports=[29500, PINNED]),
        "open-the-ephemeral-range": Conditions(open_ports=[29500, range(32768, 61000)]),
    },
    myths={"name-the-interface": Conditions(env={"GLOO_SOCKET_IFNAME": "eth0"})},
)
