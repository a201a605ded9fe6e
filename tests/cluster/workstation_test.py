"""gridgemm-local chooses the ranks. A stand-in for nvidia-smi lists the GPUs, and the CPU computes."""

import subprocess
from pathlib import Path

import pytest
from matrices import PRODUCT, assert_same, integers, load, load_report, save

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def local(environment, tmp_path):
    def run(*arguments, gpus=0, **variables):
        lister = tmp_path / "nvidia-smi"
        lister.write_text(
            "#!/bin/sh\n" + "".join(f"echo 'GPU {i}: H100 (UUID: GPU-{i})'\n" for i in range(gpus))
        )
        lister.chmod(0o755)
        inherited = {name: value for name, value in environment.items() if name != "CUDA_VISIBLE_DEVICES"}
        variables = inherited | variables | {"PATH": f"{tmp_path}:{environment['PATH']}"}
        command = ["timeout", "120", "gridgemm-local", *arguments]
        return subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    return run


SOCKETS = len(
    {file.read_text() for file in Path("/sys/devices/system/cpu").glob("*/topology/physical_package_id")}
)


@pytest.mark.parametrize(
    ("machine", "ranks"),
    [
        ({"gpus": 0}, SOCKETS),
        ({"gpus": 3}, 3),
        ({"gpus": 4, "CUDA_VISIBLE_DEVICES": "3,GPU-1,7,0"}, 2),
        ({"gpus": 4, "GRIDGEMM_RANKS": "1"}, 1),
    ],
)
def test_the_ranks_suit_the_machine(local, machine, ranks):
    a, b = integers(30, 20), integers(20, 40)
    save(A=a, B=b)
    result = local(*PRODUCT, "--backend=cpu", "--report", "a *.json", **machine)
    assert result.returncode == 0, result.stderr
    assert_same(load(), a @ b)
    assert load_report("a *.json")["hardware"]["ranks"] == ranks


def test_the_version_is_printed_once(local):
    assert local("--version", gpus=3).stdout.count("gridgemm") == 1


def test_a_bad_count_is_refused(local):
    result = local(*PRODUCT, GRIDGEMM_RANKS="two")
    assert result.returncode == 2
    assert "GRIDGEMM_RANKS" in result.stderr
