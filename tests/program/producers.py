"""Files laid out as other programs save them, written with h5py. Arrays are given as their users see them."""

import contextlib

import h5py
import numpy as np

MATLAB = b"MATLAB 7.3 MAT-file, Platform: GLNXA64"
JLD = b"Julia data file (HDF5), version 0.1.3"
JLD2 = b"HDF5-based Julia Data Format, version 0.2.0"


@contextlib.contextmanager
def with_header(path, header):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with open(path, "r+b") as file:
        file.write(header)


def transposed(values, parts=("real", "imag")):
    stored = np.array(np.asarray(values).T, order="C")
    if np.iscomplexobj(stored):
        return stored.view([(part, stored.real.dtype) for part in parts])
    return stored


def matlab(parent, name, values, kind="double", **marks):
    """A group if `values` is None."""
    if values is None:
        entry = parent.create_group(name)
    elif np.size(values) == 0:
        entry = parent.create_dataset(name, data=np.uint64(values.shape))
        entry.attrs["MATLAB_empty"] = np.uint8(1)
    else:
        entry = parent.create_dataset(name, data=transposed(np.atleast_2d(values)))
    entry.attrs.update(marks, MATLAB_class=np.bytes_(kind))
    return entry


def octave(parent, name, values, kind="matrix"):
    """Returns the variable's value, which is a group if `values` is None."""
    variable = parent.create_group(name)
    variable.attrs["OCTAVE_NEW_FORMAT"] = np.uint8(1)
    variable["type"] = np.array(kind, f"S{len(kind) + 1}")
    if values is None:
        return variable.create_group("value")
    if np.size(values) == 0:
        variable.attrs["OCTAVE_EMPTY_MATRIX"] = np.uint8(1)
        return variable.create_dataset("value", data=np.int64(values.shape))
    return variable.create_dataset("value", data=transposed(values))
