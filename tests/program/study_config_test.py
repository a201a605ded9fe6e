"""gridgemm-study's file, seen through the dry run."""

import re
import shutil

import pytest
from launcher import ROOT
from studies import TOOL, Study, call
from toml_limits import BEYOND_LIMITS

CLUSTER = {"ranks": None, "nodes": 1}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"shapes": "8x8x8"}, "s.toml:6: shapes: unknown key; did you mean shape?"),
        ({"scaling": None}, "scaling: this key is required"),
        ({"nodes": 2}, "either nodes"),
        ({"ranks": [1, 2.5]}, "s.toml:2: ranks: 2.5 is not a whole number"),
        ({"ranks": list(range(1, 20001)), "shape": [f"8x8x{k}" for k in range(1, 20001)]}, "may have 10000"),
        ({"machine": "/dev/zero"}, "machine: /dev/zero is over 1 MiB"),
        ({"type": "[{." * 9}, "is not one of f32"),
        ({"ranks": []}, "the list is empty"),
        ({"repeats": True}, "True is not a whole number"),
        ({"shape": "1.000x8x8"}, "'1.000x8x8' is not \"MxNxK\""),
        ({"type": "double"}, "'double' is not one of f32, f64"),
        ({"math": "tf32"}, "s.toml:6: math: "),
        ({"Shape": "8x8x8"}, "s.toml:6: Shape: the key is also given in another spelling"),
        ({"output": "C:\\runs"}, "s.toml:6: output: folders are separated by /"),
        ({"machine": "absent.toml"}, "machine: cannot read"),
        ({"machine": str(ROOT / "configs/multiply.toml")}, "multiply.toml"),
        ({"options": ["--secnds=1"]}, "bench has no --secnds; did you mean seconds?"),
        ({"options": ["--memory=lots"]}, "s.toml:5: options: --memory: 'lots' is not a positive size"),
        ({"options": ["--no-check"]}, "only if it is verified"),
        ({"sbatch": ["--exclusive"]}, "a study of ranks runs here"),
        (CLUSTER | {"nodes": 2, "command": "multiply", "output": "12:30"}, "which has a colon"),
        (CLUSTER | {"sbatch": ["-N2"]}, "'-N2' is not one long flag"),
        (CLUSTER | {"sbatch": ["--nodes=2"]}, "--nodes cannot be given"),
        (CLUSTER | {"sbatch": ["--comment=a\nb"]}, "control character"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, keys, cause):
    study = Study(tmp_path / "s.toml", None, **keys)
    assert cause in study("run", "--dry-run", status=2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ranks = 1\n# café\n".encode("latin-1"), "s.toml:2: this is not UTF-8"),
        ("ranks = 1\n".encode("utf-16"), "s.toml:1: this is not UTF-8"),
        ("\ntype = “f32”\nranks = 1\n".encode(), "s.toml:2: "),
        (b"ranks = 1\r\nranks = 2", "s.toml:2: "),
        (b"\n[study]\nranks = 1\n", "s.toml:2: study: a study has no [tables]"),
    ],
)
def test_bad_toml_is_refused_with_the_line(tmp_path, text, cause):
    (tmp_path / "s.toml").write_bytes(text)
    assert cause in call([*TOOL, "run", tmp_path / "s.toml"], status=2)


@pytest.mark.parametrize(("text", "cause"), BEYOND_LIMITS.values(), ids=BEYOND_LIMITS)
def test_limits_of_size_and_nesting(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    assert cause in call([*TOOL, "run", tmp_path / "s.toml"], status=2)


def test_a_file_as_people_save_it_is_the_same_study(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(ROOT / "configs/machines/cluster.toml", tmp_path)
    clean = Study(tmp_path / "clean.toml", None, ranks=None, nodes=[1, 10], shape="4096x10000x512")
    clean.keys |= {"machine": str(tmp_path / "cluster.toml"), "sbatch": ["--partition=gpu"], "options": None}
    typed = tmp_path / "sub/typed.toml"
    typed.parent.mkdir()
    typed.write_text(
        'scaling = "Strong"\nnodes = [1e1, "1", 10]\nshape = ["4_096X1e4 \u00d7 512"]\nType = "F64"\n'
        'repeats = 1.0\nmachine = "~/cluster.toml"\nsbatch = "--partition gpu"\noutput = "../clean-results"',
        encoding="utf-8-sig",
        newline="\r\n",
    )
    assert call([*TOOL, "run", "--dry-run", typed]) == clean("run", "--dry-run")
    assert not clean.output.exists()


def test_a_weak_study_keeps_the_work_per_rank(tmp_path):
    study = Study(tmp_path / "s.toml", None, scaling="weak", ranks=[2, 4, 16], shape="32768x10000x7")
    shapes = re.findall(r"--shape=(\S+)", study("run", "--dry-run"))
    assert shapes == ["32768x10000x7", "41216x12592x9", "65536x20000x14"]


def test_each_local_rank_gets_one_of_the_visible_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3,1")
    output = Study(tmp_path / "s.toml", None, ranks=[1, 2])("run", "--dry-run")
    assert re.findall(r"CUDA_VISIBLE_DEVICES=(\S+)", output) == ["5", "5,3"]


@pytest.mark.parametrize(
    ("name", "runs", "arrays"), [("strong", 60, 5), ("weak", 30, 5), ("workstation", 10, 0)]
)
def test_the_examples_are_valid(tmp_path, name, runs, arrays):
    shutil.copytree(ROOT / "configs", tmp_path / "configs", ignore=shutil.ignore_patterns("*-results"))
    output = call([*TOOL, "run", "--dry-run", tmp_path / f"configs/studies/{name}.toml"])
    assert f"would start {runs}\n" in output
    assert output.count("sbatch ") == arrays
