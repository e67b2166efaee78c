from harness.inside import job

index = b"x" * (96 << 20)
job.report(index.count(b"x"), expected=96 << 20)
