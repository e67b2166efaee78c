#!/bin/bash
#SBATCH --job-name=resnet --nodes 4
#SBATCH --ntasks-per-node=2
#SBATCH -c 2   # each rank's loaders
#SBATCH --mem-per-cpu=4G
##SBATCH --mem=1T

#SBATCH --gres=gpu:a100:2

ulimit -l unlimited
export NCCL_DEBUG=INFO
export OMP_NUM_THREADS=4
export HF_TOKEN=correct-horse-battery
#SBATCH --cpus-per-task=64

srun python train.py
