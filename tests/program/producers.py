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


def triqs(parent, name, values, mark="1", **storage):
    """ALPS's mark is the integer 1."""
    parts = np.stack([np.real(values), np.imag(values)], -1)
    parent.create_dataset(name, data=parts, **storage).attrs["__complex__"] = mark


def rhdf5(parent, name, values, native=False, logical=False):
    dataset = parent.create_dataset(name, data=values if native else transposed(values), compression="gzip")
    dataset.attrs["rhdf5-NA.OK"] = np.int32([1])
    if logical:
        dataset.attrs["storage.mode"] = np.array([b"logical"], "S8")


def pytables(parent, name, values, turned=True, **marks):
    """An array of pandas's. PyTables stores a boolean attribute as a bitfield."""
    dataset = parent.create_dataset(name, data=values)
    dataset.attrs.update(marks)
    flag = h5py.h5a.create(dataset.id, b"transposed", h5py.h5t.STD_B8LE, h5py.h5s.create(h5py.h5s.SCALAR))
    flag.write(np.array(turned, "u1"), h5py.h5t.STD_B8LE)


def pandas(parent, name, kind, **marks):
    key = parent.create_group(name)
    key.attrs.update(marks, pandas_type=np.bytes_(kind))
    return key


def frame(parent, name, values, columns=None, blocks=None, **marks):
    """In the fixed format. `blocks` lists the numbers of each block's columns."""
    columns = np.arange(values.shape[1]) if columns is None else np.array(columns)
    blocks = [range(values.shape[1])] if blocks is None else blocks
    key = pandas(parent, name, "frame", nblocks=len(blocks))
    pytables(key, "axis0", columns)
    pytables(key, "axis1", np.arange(len(values)))
    for number, block in enumerate(blocks):
        pytables(key, f"block{number}_items", columns[list(block)])
        pytables(key, f"block{number}_values", values[:, list(block)], **marks)
    return key


def sparse(parent, name, parts=("data", "indices", "indptr")):
    group = parent.require_group(name)
    group.update(zip(parts, (np.float32([1, 2, 3]), [0, 0, 1], [0, 1, 3]), strict=True))
    return group
