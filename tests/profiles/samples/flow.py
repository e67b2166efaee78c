from metaflow import FlowSpec, batch, environment, resources, step

GIB = 1024
THREADS = 4


class Resnet(FlowSpec):
    @step
    def start(self):
        self.next(self.fit)

    @environment(
        vars={
            "NCCL_DEBUG": "INFO",
            "OMP_NUM_THREADS": str(THREADS),
            "HF_TOKEN": "correct-horse-battery",
        }
    )
    @resources(memory=16 * GIB, gpu=2)
    @batch(cpu=4, memory=8000, shared_memory=2 * GIB, max_swap=4096)
    @step
    def fit(self):
        self.next(self.end)

    @step
    def end(self):
        pass


if __name__ == "__main__":
    Resnet()
