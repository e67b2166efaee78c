from harness import Conditions, Hang, Scenario, Source, Workload

scenario = Scenario(
    id="mpi-docker0",
    title="Every node has a docker0 at the same address: MPI dials itself, and hangs",
    mechanism="Open MPI uses every interface that is up, and 172.17.0.1 is each node's own.",
    sources=[
        Source("pyxis issue 140", "https://github.com/NVIDIA/pyxis/issues/140"),
        Source("TransformerEngine 989", "https://github.com/NVIDIA/TransformerEngine/issues/989"),
    ],
    needs=["openmpi"],
    workload=Workload(nodes=2, launcher="mpirun"),
    control=Conditions(env={"OMPI_MCA_pml": "ob1"}),  # Open MPI's own TCP, and not UCX's
    fault=Conditions(interfaces={"docker0": "172.17.0.1/16"}),
    symptom=Hang(r"accepted a TCP connection from what appears to be a", patience=1),
    clues=[r"tcp/docker0\b", r"connect\(\) to 172\.17\.0\.1\S* failed"],
    fixes={
        "include-eth0": Conditions(env={"OMPI_MCA_btl_tcp_if_include": "eth0"}),
        "exclude-docker0": Conditions(env={"OMPI_MCA_btl_tcp_if_exclude": "lo,docker0"}),
    },
    myths={"ucx-variable": Conditions(env={"UCX_NET_DEVICES": "eth0"})},
)
