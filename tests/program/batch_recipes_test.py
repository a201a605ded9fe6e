"""docs/recipes.md as a reader would use it: its script makes the inputs, and its table gives the answers."""

import re
import shutil

import numpy as np
import pytest
from launcher import ROOT
from matrices import load_all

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
