workerPoolSpecs:
  - machineSpec:
      machineType: g2-standard-24
      acceleratorType: NVIDIA_L4
      acceleratorCount: 2
    replicaCount: 1
    containerSpec:
      imageUri: trainer:1
      command: [torchrun, --nproc_per_node=2]
      args: [train.py]
      env:
        - name: NCCL_DEBUG
          value: INFO
        - name: OMP_NUM_THREADS
          value: "4"
        - name: HF_TOKEN
          value: correct-horse-battery
