"""docs/recipes.md as a reader would use it: its script makes the inputs, and its table gives the answers."""

import os
import re
import shlex
import shutil

import numpy as np
import pytest
from launcher import ROOT
from matrices import assert_same, integers, load, load_all, save

PAGE = (ROOT / "docs/recipes.md").read_text()
CONFIGS = sorted((ROOT / "configs/recipes").glob("*.toml"))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_recipe(gridgemm, config):
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    shutil.copy(config, ".")
    gridgemm("multiply", "--config", config.name, ranks=2 if config.stem == "regression" else 1)

    formula = re.search(rf"^\| \[{config.stem}\].*`(.*)` \|$", PAGE, re.MULTILINE)[1]
    expected = eval(formula, load_all("in.h5"))
    actual = load_all("out.h5")[config.stem]
    if not isinstance(expected, dict):
        expected, actual = {"": expected}, {"": actual}
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert actual[name].shape == values.shape
        np.testing.assert_allclose(actual[name], values, rtol=1e-12, atol=1e-12)


def follow(gridgemm, heading):
    """Runs a section's script, and then its commands on two ranks."""
    section = PAGE.partition(f"## {heading}\n")[2]
    script, commands = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    exec(script, {})
    for line in commands.splitlines():
        gridgemm(*shlex.split(line, comments=True)[1:], ranks=2)


def test_many_files_as_one_matrix(gridgemm):
    parts = [integers(15 + i, 6) for i in range(12)]
    for i, part in enumerate(parts):
        save(f"part{i}.h5", X=part)
    follow(gridgemm, "Many files as one matrix")
    x = np.vstack(parts)
    assert_same(load("gram.h5"), x.T @ x)
    assert_same(np.load("kernel.npy"), x[100:200] @ x.T)
    os.remove("part3.h5")
    assert "part3.h5" in gridgemm.refuses("multiply", "all.h5:X", "all.h5:X", "--op-a", "t", "-o", "new.h5")


def test_a_covariance_that_does_not_cancel(gridgemm):
    follow(gridgemm, "A covariance that does not cancel")
    x = np.load("X.npy")
    exact = np.cov(x - 1e8, rowvar=False)  # the subtraction is exact
    assert np.abs(np.load("cov.npy") - exact).max() < 1e-11
    assert np.abs(np.load("cov.npy") - np.cov(x, rowvar=False)).max() < 1e-11
    mean = x.mean(axis=0)
    assert np.abs((x.T @ x - len(x) * np.outer(mean, mean)) / (len(x) - 1) - exact).max() > 1
