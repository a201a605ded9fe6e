import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest
from matrices import PRODUCT, integers, load_report, save

INFO = ("info", "--report", "report.json")

# Stands in for a bad link: it changes the last bit of the large messages from rank 1 to rank 0.
BAD_LINK = """
#include <mpi.h>
#include <string.h>
int MPI_Isend(const void* data, int bytes, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  static char copy[1 << 24];
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  if (rank == 1 && to == 0 && bytes >= 4096) {
    data = memcpy(copy, data, bytes);
    copy[bytes - 1] ^= 1;
  }
  return PMPI_Isend(data, bytes, type, to, tag, comm, request);
}
"""


def cores_of(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return {core for ends in ranges for core in range(ends[0], ends[-1] + 1)}


def test_mapping_and_links_under_small_caps(gridgemm, each_backend):
    caps = ["--memory", "64KiB", "--host-memory", "128KiB"]
    stdout = gridgemm(*INFO, "--devices", "0,0", *caps, ranks=2).stdout
    report = load_report()
    ends = [0, 1, 2, 3, None] if each_backend == "cuda" else [0, 1, 2, 3]
    links = report["links"]
    assert len(links) == len(ends) * (len(ends) - 1)
    assert {(link["from"], link["to"]) for link in links} == set(itertools.permutations(ends, 2))
    assert all(link["ok"] and link["bytes_per_second"] > 0 for link in links)
    assert stdout.count("  ok\n") == len(links)
    for worker in report["hardware"]["workers"]:
        assert worker["threads"] <= len(cores_of(worker["cores"]))
        assert f" {worker['cores']} " in stdout
        numa_node = worker["numa_node"]
        if numa_node is not None:
            assert each_backend == "cuda"
            assert Path(f"/sys/devices/system/node/node{numa_node}").exists()


def test_a_link_that_delivers_wrong_data_is_named(gridgemm, tmp_path):
    shim = tmp_path / "bad_link.so"
    subprocess.run(
        ["mpicc", "-shared", "-fPIC", "-xc", "-", "-o", shim], input=BAD_LINK, text=True, check=True
    )
    gridgemm.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    run = gridgemm(*INFO, ranks=2, wrapper=["env", f"LD_PRELOAD={shim}"], status=1)
    assert (
        len(re.findall(r"gridgemm: rank 0 on \S+: the link from worker 1 .* to worker 0 ", run.stderr)) == 1
    )
    assert "delivered wrong data; 1 of 2 links failed" in run.stderr
    assert run.stdout.count("WRONG") == 1
    assert [(link["from"], link["ok"]) for link in load_report()["links"]] == [(0, True), (1, False)]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_any_command_notes_a_job_on_one_core(gridgemm):
    core = str(max(os.sched_getaffinity(0)))
    generate = ["generate", "a.h5", "--shape", "2x2", "--report", "report.json"]
    stdout = gridgemm(*generate, wrapper=["taskset", "-c", core]).stdout
    report = load_report()
    (note,) = report["notes"]
    assert "--bind-to none" in note
    assert note in stdout
    assert report["hardware"]["workers"][0]["cores"] == core


def test_singletons_are_told_from_a_plain_call_in_a_batch_script(gridgemm):
    save(A=integers(4, 3), B=integers(3, 5))
    gridgemm.environment["SLURM_NTASKS"] = "4"
    run = gridgemm(*INFO)
    assert "launcher" not in run.stdout + run.stderr
    assert load_report()["links"] == []

    gridgemm.environment["SLURM_STEP_NUM_TASKS"] = "4"
    stderr = gridgemm(*PRODUCT, "--quiet", "--report", "report.json").stderr
    assert stderr.startswith("gridgemm: WARNING: The launcher started 4 processes")
    assert f"ALL COPIES OF THIS COMMAND WRITE {PRODUCT[-1]}" in stderr
    assert load_report()["notes"][-1] in stderr
