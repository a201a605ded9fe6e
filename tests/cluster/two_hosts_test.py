"""A product on two hosts over TCP. They are network namespaces, joined to each other and to nothing else."""

import contextlib
import json
import os
import shutil
import subprocess

import h5py
import pytest
from matrices import PRODUCT, assert_same, integers, load, load_report, save

NETWORK = "10.0.0.0/24"
HOSTS = {"east": "10.0.0.1", "west": "10.0.0.2"}

# Stands in for ssh: `enter ADDRESS COMMAND...`
ENTER = """\
#!/bin/sh
case $1 in {cases} *) exit 255 ;; esac
shift
exec ip netns exec "$space" unshare --uts sh -c "hostname $name && $*"
"""


def namespace(host):
    return f"gridgemm-{os.getpid()}-{host}"


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def enter(tmp_path):
    """Makes the hosts, and yields the script that runs a command on one."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no namespaces")
    with contextlib.ExitStack() as stack:
        for host in HOSTS:
            ip("netns", "add", namespace(host))
            stack.callback(ip, "netns", "delete", namespace(host))
        east, west = map(namespace, HOSTS)
        ip("-n", east, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", west)
        for host, address in HOSTS.items():
            ip("-n", namespace(host), "address", "add", f"{address}/24", "dev", "wire")
            for link in ("lo", "wire"):
                ip("-n", namespace(host), "link", "set", link, "up")
        cases = " ".join(
            f"{address}) name={host} space={namespace(host)} ;;" for host, address in HOSTS.items()
        )
        script = tmp_path / "enter"
        script.write_text(ENTER.format(cases=cases))
        script.chmod(0o755)
        yield script


@pytest.mark.usefixtures("in_tmp_path")
def test_a_product_spans_two_hosts(environment, enter):
    a, b, c = integers(500, 400), integers(400, 600), integers(500, 600)
    save(A=a, B=b)
    with h5py.File("in.h5", "a") as file:  # the hosts share a temporary file of its values
        file.create_dataset("C", data=c, chunks=(500, 37), compression="gzip")
    settings = {
        "plm": "rsh",
        "plm_rsh_agent": enter,
        "btl": "self,vader,tcp",
        "btl_tcp_if_include": NETWORK,
        "oob_tcp_if_include": NETWORK,
    }
    environment = {name: value for name, value in environment.items() if not name.startswith("SLURM_")}
    environment |= {f"OMPI_MCA_{name}": str(value) for name, value in settings.items()}
    # Dealt out in turns, so that a node's ranks are not neighbours.
    mpirun = f"mpirun -np 4 --host {HOSTS['east']}:2,{HOSTS['west']}:2 --map-by node --bind-to none"
    program = ["gridgemm", *PRODUCT, "--backend=cpu", "--grid=2x2", "--tile=64", "--report=report.json"]
    command = [enter, HOSTS["east"], "timeout 120", mpirun, *program, "--c=in.h5:/C", "--beta=1"]
    result = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr

    assert_same(load(), a @ b + c)
    assert not [name for name in os.listdir() if name.startswith(".out")]
    hardware = load_report()["hardware"]
    assert hardware["nodes"] == 2
    hosts = {worker["rank"]: worker["host"] for worker in hardware["workers"]}
    assert hosts == {0: "east", 1: "west", 2: "east", 3: "west"}
    (wire,) = json.loads(ip("-n", namespace("west"), "-json", "-statistics", "link", "show", "wire"))
    assert wire["stats64"]["rx"]["bytes"] > a.nbytes / 4, "panels crossed the wire"
