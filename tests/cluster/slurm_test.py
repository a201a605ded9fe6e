from batch import Job


def test_a_job_finds_the_program(slurm, tmp_path):
    job = Job(slurm, tmp_path, "--gpus-per-node=2", "--ntasks=2", "--wrap=srun --mpi=pmix gridgemm info")
    assert "2 ranks" in job.ends()
