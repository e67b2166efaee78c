#!/usr/bin/env bash
# Starts training. An old note: docker run --shm-size=99g old:image
set -euo pipefail

IMAGE="registry.example/team/trainer:${TAG:-latest}"
MEMORY=$((4 * 4))g
LIMITS=(
  --ulimit memlock=-1   # for InfiniBand
  --ulimit "nofile=1024:4096"
)
echo "docker run $IMAGE"

exec sudo docker run --rm -it \
  --name trainer \
  --gpus '"device=0,1"' \
  --shm-size=2g -m "$MEMORY" --memory-swap 20g --cpus 4 --pids-limit 512 \
  "${LIMITS[@]}" \
  --cap-add IPC_LOCK --security-opt seccomp=unconfined \
  -u "$(id -u):$(id -g)" --read-only \
  -v "$PWD/data:/data:ro" \
  -e NCCL_DEBUG=INFO -e OMP_NUM_THREADS=4 -e HF_TOKEN=correct-horse-battery \
  "$IMAGE" python -m torch.distributed.run --nproc_per_node=2 train.py 2>&1 | tee train.log
