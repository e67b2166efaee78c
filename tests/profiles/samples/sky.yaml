name: resnet
num_nodes: 2
resources:
  accelerators: L4:2
  image_id: docker:trainer:1
config:
  docker:
    run_options:
      - --shm-size=2g
      - --memory=16g
envs:
  NCCL_DEBUG: INFO
  HF_TOKEN: correct-horse-battery
run: |
  export OMP_NUM_THREADS=4
  torchrun --nproc_per_node=$SKYPILOT_NUM_GPUS_PER_NODE train.py
