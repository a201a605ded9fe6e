#!/usr/bin/env bash
# Runs `gridgemm multiply ARGS...` as a SLURM job. With --checkpoint, it outlasts its time limit by requeueing.
#
#   sbatch --nodes=2 --gpus-per-node=4 --ntasks-per-node=4 --cpus-per-task=8 multiply.sbatch ARGS...
#
#SBATCH --job-name=gridgemm-multiply
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# sbatch runs a copy of this file from its spool folder. The launcher is on PATH, beside gridgemm.
exec gridgemm-slurm multiply "$@"
