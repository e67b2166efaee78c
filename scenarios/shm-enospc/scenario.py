from harness import Conditions, Crash, Scenario, Source, Workload

NO_PATH = r"OSError: \[Errno 28\] No space left on device(?!: ')"
# Modules that write to a disk, should the traceback go through one.
ON_A_DISK = (
    r"/tempfile|/arrow_writer|/file_download|torch/serialization|/record_writer|logging/__init__"
)

scenario = Scenario(
    id="shm-enospc",
    title="A full /dev/shm: Errno 28, no space left on device",
    mechanism="/dev/shm is a file system of its own. It fills up however much disk is free.",
    sources=[Source("Azure ML Q&A, March 2024: Can't run training in multi-gpu setting")],
    trigger="inferred",
    needs=["torch"],
    workload=Workload(preload=True),
    fault=Conditions(shm="64m", tmp="256m"),
    symptom=Crash(
        NO_PATH, r"OSError: \[Errno 28\] No space left on device: '/dev/shm/", evidence="shm-full"
    ),
    clues=[
        (NO_PATH, r"_multiprocessing\.SemLock\("),
        (NO_PATH, rf'!({ON_A_DISK})\.py(", line |:)\d+, in '),
    ],
    fixes={"more-shm": Conditions(shm="256m")},
    myths={"larger-tmp": Conditions(tmp="4g")},
)
