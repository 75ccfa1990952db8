# @package _global_
# One GPU job on Slurm for each point of a sweep (needs the submitit extra)
defaults:
  - override /hydra/launcher: submitit_slurm

device: cuda
memory_gb: 6.0 # within the mem_gb below, beside Python and PyTorch
hydra:
  mode: MULTIRUN
  launcher:
    gres: gpu:1
    cpus_per_task: 2
    mem_gb: 8
    timeout_min: 240
    max_num_timeout: 10 # requeue on timeout; a job goes on from its last chunk
    array_parallelism: 16 # at most so many jobs at once
