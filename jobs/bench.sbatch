#!/usr/bin/env bash
# Runs `gridgemm bench ARGS...` as a SLURM job. Add --exclusive for figures that other jobs do not disturb.
#
#   sbatch --nodes=2 --gpus-per-node=4 --ntasks-per-node=4 --cpus-per-task=8 bench.sbatch ARGS...
#
#SBATCH --job-name=gridgemm-bench

exec gridgemm-slurm bench "$@"
