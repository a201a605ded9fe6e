import shutil
from pathlib import Path

import numpy as np
import pytest
from launcher import ROOT
from matrices import assert_same, integers, load, load_report, save, strict_json
from toml_limits import BEYOND_LIMITS


def test_example_run_from_another_folder_where_a_flag_wins(gridgemm):
    Path("job").mkdir()
    shutil.copy(ROOT / "configs/multiply.toml", "job")
    a, b = integers(12, 9), integers(9, 15)
    save("job/in.h5", A=a, B=b)
    gridgemm("multiply", "--config", "job/multiply.toml", "--alpha", -3, ranks=2)
    assert_same(load("job/out.h5"), -3 * a @ b)
    assert load_report("job/out.json")["options"]["alpha"] == ["-3"]


def test_paths_start_at_the_configs_folder_as_it_was_named(gridgemm):
    """The config is a link, in a folder that is reached through another link."""
    job = Path("deep/é 12:30.h5:x")
    job.mkdir(parents=True)
    Path("home").mkdir()
    Path("-short cut:").symlink_to(job)
    (job / "run.toml").symlink_to("../../common.toml")
    a, b, w, keep = integers(12, 9), integers(9, 15), integers(1, 9)[0], np.arange(12) % 3 > 0
    save(job / "-a: 'ü'.h5", **{"g:1/à b": a, "w": w})
    save("deep/b.h5", B=b)
    save("home/rows.h5", keep=keep)
    lines = ["A = \"-a: 'ü'.h5:g:1/à b\"", "B = '../b.h5'", "inner = \"-a: 'ü'.h5:/w\""]
    lines += ["rows = '~/rows.h5:keep'", "output = 'new:é.h5:r 1'"]
    Path("common.toml").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    gridgemm.environment["HOME"] = str(Path("home").resolve())
    gridgemm("multiply", "--config", "-short cut:/run.toml", "--report=~/r.json", ranks=2)
    assert_same(load(job / "new:é.h5", "r 1"), (a * w)[keep] @ b)
    assert load_report("home/r.json")["verified"]


def test_example_sweep_gives_way_to_a_size_flag(gridgemm):
    shutil.copy(ROOT / "configs/bench.toml", ".")
    gridgemm("bench", "--config", "bench.toml", "--size", 40, "--seconds", 0)
    assert strict_json(Path("bench.jsonl").read_text())["shape"] == {"m": 40, "n": 40, "k": 40}


def test_only_rank_zero_reads_the_config(gridgemm):
    """mpirun gives its input to rank 0 alone."""
    Path("run.toml").write_text("devices = [0, 0]\n")
    with open("run.toml") as config:
        stdout = gridgemm("info", "--config", "/dev/stdin", ranks=2, stdin=config).stdout
    assert "4 workers in 2 ranks" in stdout


def test_unknown_key_names_its_line(gridgemm):
    Path("run.toml").write_text('a = "in.h5"\n\ntiles = 64\n')
    assert "run.toml:3: tiles" in gridgemm.refuses("multiply", "--config", "run.toml", ranks=2)


@pytest.mark.parametrize("option", ["--config", "--machine"])
@pytest.mark.parametrize(("text", "cause"), BEYOND_LIMITS.values(), ids=BEYOND_LIMITS)
def test_limits_of_size_and_nesting(gridgemm, option, text, cause):
    Path("s.toml").write_text(text)
    assert cause in gridgemm.refuses("plan", "--shape", "64x64x64", "--workers", 2, option, "s.toml")


def test_dots_and_brackets_in_strings_and_comments_are_not_nesting(gridgemm):
    name = "[{." * 9
    save(f"{name}.h5", A=np.eye(2))
    lines = [f"a = '{name}.h5' # it's {name}", f'b = "{name}.h5"', f'output = """\n"{name}.h5"""', "#"]
    Path("run.toml").write_text("\n".join(lines).ljust(2**20))
    gridgemm("multiply", "--config", "run.toml")
    assert_same(load(f'"{name}.h5'), np.eye(2))
