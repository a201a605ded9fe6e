"""Jobs on two hosts over TCP. They are the network namespaces of tools/slow-network."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import pytest
from launcher import open_mpi_series
from matrices import PRODUCT, assert_same, integers, load, load_report, save

SLOW_NETWORK = Path(__file__).resolve().parents[2] / "tools/slow-network"


@pytest.fixture
def two_hosts():
    """The words that take the place of mpirun."""
    if not open_mpi_series():
        pytest.skip("tools/slow-network needs Open MPI")
    if os.geteuid() != 0 or not shutil.which("ip") or not shutil.which("tc"):
        pytest.skip("network namespaces need root and iproute2")
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no namespaces")
    return [SLOW_NETWORK, "2", "10gbit"]


def run(command, environment):
    result = subprocess.run(
        ["timeout", "120", *command],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.usefixtures("in_tmp_path")
def test_a_product_spans_two_hosts(environment, two_hosts):
    a, b, c = integers(500, 400), integers(400, 600), integers(500, 600)
    save(A=a, B=b)
    with h5py.File("in.h5", "a") as file:  # the hosts share a temporary file of its values
        file.create_dataset("C", data=c, chunks=(500, 37), compression="gzip")
    # Dealt out in turns, so that a node's ranks are not neighbours.
    ranks = ["-np", "4", "--oversubscribe", "--map-by", "node"]
    program = ["gridgemm", *PRODUCT, "--backend=cpu", "--grid=2x2", "--tile=64", "--report=report.json"]
    result = run([*two_hosts, *ranks, *program, "--c=in.h5:/C", "--beta=1"], environment)

    assert_same(load(), a @ b + c)
    assert not [name for name in os.listdir() if name.startswith(".out")]
    hardware = load_report()["hardware"]
    assert hardware["nodes"] == 2
    hosts = {worker["rank"]: worker["host"] for worker in hardware["workers"]}
    assert hosts == {0: "node1", 1: "node2", 2: "node1", 3: "node2"}
    megabytes = float(re.search(r"([\d.]+) MB received", result.stderr)[1])
    assert 1e6 * megabytes > a.nbytes / 4, "panels crossed the wire"


def test_ranks_get_the_callers_variables_and_their_own_host_ids(environment, two_hosts):
    given = {"LD_LIBRARY_PATH": "/mine", "NCCL_DEBUG": "WARN", "NCCL_HOSTID": "x", "NCCL_SOCKET_IFNAME": "lo"}
    show = "echo " + " ".join(f"${name}" for name in given)
    result = run([*two_hosts, "sh", "-c", show], environment | given)
    assert sorted(result.stdout.splitlines()) == ["/mine WARN node1 wire", "/mine WARN node2 wire"]


def test_sigterm_removes_the_hosts(environment, two_hosts):
    command = [*two_hosts, "sh", "-c", "echo started && exec sleep 60"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"started\n"
        assert f"gridgemm-{job.pid}-" in subprocess.check_output(["ip", "netns", "list"], text=True)
        job.terminate()
        job.communicate(timeout=20)
    assert job.returncode == 128 + signal.SIGTERM
    assert f"gridgemm-{job.pid}-" not in subprocess.check_output(["ip", "netns", "list"], text=True)
