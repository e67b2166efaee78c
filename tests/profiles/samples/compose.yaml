x-common: &common
  image: trainer:1
  ulimits:
    memlock: -1
    nofile: {soft: 1024, hard: 4096}

services:
  train:
    <<: *common
    build:
      context: .
      shm_size: 9g
    command: torchrun --nproc-per-node 2 train.py
    shm_size: ${TRAIN_SHM:-2g}
    memswap_limit: 20g
    user: 1000:1000
    read_only: true
    cap_add: [IPC_LOCK]
    security_opt:
      - seccomp:unconfined
    volumes:
      - ./data:/data:ro
    environment:
      - NCCL_DEBUG=INFO
      - OMP_NUM_THREADS=4
      - HF_TOKEN=correct-horse-battery
    deploy:
      resources:
        limits:
          memory: 16g
          cpus: "4"
          pids: 512
        reservations:
          memory: 1g
          devices:
            - driver: nvidia
              count: 2
              capabilities: [gpu]
  board:
    image: tensorboard:1
