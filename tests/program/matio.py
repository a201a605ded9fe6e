"""Reads MATLAB's files with libmatio, which shares no code with gridgemm."""

import ctypes
import ctypes.util
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p

import numpy as np

LIBRARY = ctypes.util.find_library("matio")
VERSION_7_3, STRUCT, CLASSES = 0x0200, 2, {6: np.float64, 7: np.float32}


class Variable(ctypes.Structure):
    """The start of matvar_t."""

    _fields_ = (
        ("nbytes", c_size_t),
        *(
            (name, c_int)
            for name in ("rank", "data_type", "data_size", "kind", "complex", "shared", "logical")
        ),
        ("dims", POINTER(c_size_t)),
        ("name", c_char_p),
        ("data", POINTER(c_void_p)),
    )


def call(name, result, *arguments):
    function = getattr(ctypes.CDLL(LIBRARY), name)
    function.restype = result
    return function(*arguments)


def value_of(pointer):
    variable = pointer.contents
    shape = variable.dims[: variable.rank]
    if variable.kind == STRUCT:
        assert shape == [1, 1]
        names = call("Mat_VarGetStructFieldnames", POINTER(c_char_p), pointer)
        return {
            name.decode(): value_of(
                call("Mat_VarGetStructFieldByName", POINTER(Variable), pointer, name, c_size_t(0))
            )
            for name in names[: call("Mat_VarGetNumberOfFields", c_int, pointer)]
        }

    def part(address):
        dtype = np.dtype(CLASSES[variable.kind])
        stored = ctypes.string_at(address, int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(stored, dtype).reshape(shape, order="F")

    return part(variable.data[0]) + 1j * part(variable.data[1]) if variable.complex else part(variable.data)


def load_mat(path):
    """All variables, in the shapes that MATLAB shows. A struct is a dictionary."""
    file = c_void_p(call("Mat_Open", c_void_p, path.encode(), 0))
    assert file
    try:
        assert call("Mat_GetVersion", c_int, file) == VERSION_7_3
        variables = {}
        while pointer := call("Mat_VarReadNext", POINTER(Variable), file):
            variables[pointer.contents.name.decode()] = value_of(pointer)
            call("Mat_VarFree", None, pointer)
        return variables
    finally:
        call("Mat_Close", c_int, file)
