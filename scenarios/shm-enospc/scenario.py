from harness import Conditions, Crash, Scenario, Source

scenario = Scenario(
    id="shm-enospc",
    title="A full /dev/shm: Errno 28, no space left on device",
    mechanism="/dev/shm is a file system of its own. It fills up however much disk is free.",
    sources=[Source("Azure ML Q&A, March 2024: Can't run training in multi-gpu setting")],
    trigger="inferred",
    needs=["torch"],
    fault=Conditions(shm="64m", tmp="256m"),
    symptom=Crash(r"OSError: \[Errno 28\] No space left on device", evidence="shm-full"),
    fixes={"more-shm": Conditions(shm="256m")},
    myths={"larger-tmp": Conditions(tmp="4g")},
)
