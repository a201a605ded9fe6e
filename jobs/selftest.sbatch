#!/usr/bin/env bash
# Runs `gridgemm selftest ARGS...` as a SLURM job. Add --exclusive for figures that other jobs do not disturb.
#
#   sbatch --nodes=2 --gpus-per-node=4 --ntasks-per-node=4 --cpus-per-task=8 selftest.sbatch
#
#SBATCH --job-name=gridgemm-selftest
#SBATCH --time=10

# With the default timeout, SLURM would end a job that hangs before gridgemm had said where.
exec gridgemm-slurm selftest --timeout 120 "$@"
