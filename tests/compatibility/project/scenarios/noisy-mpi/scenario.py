from harness import Conditions, Noise, Scenario, Workload

SINGLE_COPY = "OMPI_MCA_btl_vader_single_copy_mechanism"

scenario = Scenario(
    id="team-noisy-mpi",
    title="Open MPI complains of every large message",
    needs=["mpi", "openmpi"],
    workload=Workload(launcher="mpirun"),
    control=Conditions(
        env={"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"},
        hide_yama=True,
        allow_root=True,
        oversubscribe=True,
        slots=2,
    ),
    fault=Conditions(deny_syscalls=["process_vm_readv", "process_vm_writev"]),
    symptom=Noise(r"Read -1, expected \d+"),
    unmask={SINGLE_COPY: "cma"},
    fixes={"single-copy-off": Conditions(env={SINGLE_COPY: "none"})},
)
