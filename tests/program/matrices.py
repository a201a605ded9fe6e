"""Test data, written and read by h5py in the current folder."""

import json
from pathlib import Path

import h5py
import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
PRODUCT = ("multiply", "in.h5:/A", "in.h5:/B", "-o", "out.h5:/C")


def save(path="in.h5", **datasets):
    with h5py.File(path, "a") as file:
        for name, values in datasets.items():
            file[name] = values


def load(path="out.h5", name="C"):
    with h5py.File(path) as file:
        return file[name][()]


def load_all(path):
    """A dictionary for the file, and for each group in it."""

    def contents(group):
        return {name: contents(x) if isinstance(x, h5py.Group) else x[()] for name, x in group.items()}

    with h5py.File(path) as file:
        return contents(file)


def random(rows, cols, kind="f64", seed=0):
    """Normal values."""
    parts = np.random.default_rng([rows, cols, seed]).normal(size=(2, rows, cols))
    return (parts[0] + 1j * parts[1] if kind.startswith("c") else parts[0]).astype(DTYPES[kind])


def integers(rows, cols, kind="f64", seed=0):
    """Small whole numbers, whose products are exact in every type."""
    return np.round(3 * random(rows, cols, kind, seed))


def apply(op, matrix):
    """Its own inverse, so it also gives what to store for a wanted op(matrix)."""
    return {"n": matrix, "t": matrix.T, "c": matrix.conj().T}[op.lower()]


def assert_same(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_array_equal(actual, expected)


def assert_product(actual, a, b):
    """Holds each entry to the classical bound, doubled because NumPy rounds too."""
    assert actual.shape == (a.shape[0], b.shape[1])
    bound = 2 * a.shape[1] * np.finfo(actual.dtype).eps * (np.abs(a) @ np.abs(b))
    assert (np.abs(actual - a @ b) <= bound).all()


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def load_report(path="report.json"):
    return strict_json(Path(path).read_text(encoding="utf-8"))
