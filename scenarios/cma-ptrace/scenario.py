from harness import Conditions, Noise, Scenario, Source, Workload

SINGLE_COPY = "OMPI_MCA_btl_vader_single_copy_mechanism"

scenario = Scenario(
    id="cma-ptrace",
    title="The kernel's ptrace check denies CMA to Open MPI: Read -1, errno = 1",
    mechanism="CMA needs leave to ptrace the peer, which a process that is not dumpable withholds.",
    sources=[
        Source("NVIDIA TAO forum, May 2023: Error during multi-GPU training of classification_tf1"),
        Source("Charliecloud issue 128", "https://github.com/hpc/charliecloud/issues/128"),
    ],
    trigger="inferred",
    needs=["openmpi"],
    workload=Workload("../cma-vader/workload.py", launcher="mpirun"),
    control=Conditions(env={"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}, hide_yama=True),
    fault=Conditions(args={"not-dumpable": True}),
    symptom=Noise(r"Read -1, expected \d+, errno = ?1\b"),
    unmask={SINGLE_COPY: "cma"},
    fixes={
        # Only root holds an added capability, whoever the image's own user is.
        "ptrace-capability": Conditions(cap_add=["SYS_PTRACE"], user=0),
        "single-copy-off": Conditions(env={SINGLE_COPY: "none"}),
    },
    myths={"no-filter": Conditions(seccomp=False)},
)
