type: command
command: python train.py --epochs ${{inputs.epochs}}
inputs:
  epochs: 3
environment:
  image: trainer:1
compute: azureml:gpu-cluster
distribution:
  type: pytorch
  process_count_per_instance: 2
limits:
  timeout: 3600
resources:
  instance_count: 4
  shm_size: 2g
  docker_args: --memory=16g --ulimit memlock=-1 --cap-add=IPC_LOCK --read-only
environment_variables:
  NCCL_DEBUG: INFO
  OMP_NUM_THREADS: "4"
  HF_TOKEN: correct-horse-battery
