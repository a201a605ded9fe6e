"""Each stored value is read as its writer meant it, or refused."""

import re

import h5py
import numpy as np
import pytest
from h5py import h5d, h5s, h5t
from matrices import assert_same, integers, load, load_all, save

COPY = ("multiply", "in.h5:/A", "in.h5:/one", "-o", "out.h5:/C")
EVERY_16_BITS = np.arange(2**16, dtype="<u2")
WHOLE = integers(1300, 1)  # more than conversion takes at once
NAN = np.nan


@pytest.fixture(autouse=True)
def one(gridgemm):
    """Multiplying a column by it copies the column, whatever that holds."""
    save(one=np.ones((1, 1), "f4"))


def put(name, values, kind=None, **attributes):
    """Stores a column; given an HDF5 type, with the bits that `values` has."""
    column = np.reshape(values, (-1, 1))
    with h5py.File("in.h5", "a") as file:
        if kind is None:
            file[name] = column
        else:
            file.require_group(name.rpartition("/")[0] or "/")
            dataset = h5d.create(file.id, name.encode(), kind, h5s.create_simple(column.shape))
            dataset.write(h5s.ALL, h5s.ALL, column, kind)
        file[name].attrs.update(attributes)


def expect_copies(gridgemm, expected, *flags, ranks=1):
    gridgemm(*COPY, *flags, "--overwrite", ranks=ranks)
    found = load_all("out.h5")["C"]
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name].ravel(), np.ravel(values), name)
    return {values.dtype.name for values in found.values()}


def float_type(size, exponent, mantissa):
    kind = h5t.IEEE_F32LE.copy()
    kind.set_size(16)
    kind.set_precision(128)
    kind.set_fields(exponent + mantissa, mantissa, exponent, 0, mantissa)
    kind.set_ebias(2 ** (exponent - 1) - 1)
    kind.set_precision(8 * size)
    kind.set_size(size)
    return kind


def integer_type(size, bits, offset=0):
    kind = h5t.STD_I64LE.copy()
    kind.set_precision(bits)
    kind.set_offset(offset)
    kind.set_size(size)
    return kind


def raw(size, *numbers):
    return np.array([number.to_bytes(size, "little", signed=number < 0) for number in numbers], f"V{size}")


def pairs(values, names, part="f8", **layout):
    """The first name is the real part's."""
    records = np.zeros(np.shape(values), {"names": names, "formats": [part] * 2} | layout)
    records[names[0]], records[names[1]] = np.real(values), np.imag(values)
    return records


def test_every_half_float(gridgemm):
    halves = EVERY_16_BITS.view("f2")
    put("A/little", halves)
    put("A/big", halves.astype(">f2"))
    put("A/brain", EVERY_16_BITS, float_type(2, 8, 7))
    put("A/keras", EVERY_16_BITS.view("V2"), dtype="bfloat16")
    brain = (EVERY_16_BITS.astype("u4") << 16).view("f4")
    expected = {"little": halves, "big": halves, "brain": brain, "keras": brain}
    assert expect_copies(gridgemm, expected) == {"float32"}


def test_integers_and_booleans(gridgemm):
    expected = {}
    for code in (order + sign + size for order in "<>" for sign in "iu" for size in "1248"):
        limits = np.iinfo(code)
        most = limits.max if limits.bits < 64 else limits.max - 2047
        expected[code] = np.array([limits.min, most, *range(100)] * 13, code)
        put(f"A/{code}", expected[code])
    put("A/i24", raw(3, -(2**23), 2**23 - 1, -1), integer_type(3, 24))
    put("A/i5", raw(2, 0xFF87, 0xFF7F), integer_type(2, 5, 3))
    put("A/i128", raw(16, -(2**127), 3 * 2**100, -5), integer_type(16, 128))
    put("A/h5py", [True, False])
    put("A/bits", np.uint8([1, 0]), h5t.STD_B8LE)
    expected |= {"i24": [-(2**23), 2**23 - 1, -1], "i5": [-16, 15], "i128": [-(2.0**127), 3 * 2.0**100, -5]}
    assert expect_copies(gridgemm, expected | {"h5py": [1, 0], "bits": [1, 0]}) == {"float64"}


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--type", "c64"])])
def test_complex_numbers(gridgemm, ranks, flags):
    values = integers(1300, 1, "c128")
    stored = {
        "fortran": pairs(values, ["RE ", "IM "], ">f8"),
        "long": pairs(values, ["Real", "Imaginary"], "f4"),
        "parts": pairs(values, ["real_part", "imag_part"], "f2"),
        "matlab": pairs(values, ["real", "imag"], "i2"),
        "crossed": pairs(values, ["r", "i"], offsets=[8, 0]),
        "crossed_singles": pairs(values, ["r", "i"], "f4", offsets=[4, 0]),
        "padded": pairs(values, ["re", "im"], offsets=[3, 16], itemsize=40),
        "backwards": pairs(values.imag + 1j * values.real, ["im", "re"]),
    }
    for name, records in stored.items():
        put(f"A/{name}", records)
    put("A/real", WHOLE)
    expect_copies(gridgemm, dict.fromkeys(stored, values) | {"real": WHOLE}, *flags, ranks=ranks)


def test_type_allows_rounding(gridgemm):
    one = 16383 << 112
    long = np.array([1, NAN, -np.inf, 5e-324, 1e308], np.longdouble) / 3
    put("A/long", long)
    # The second is just over a tie, which is seen only in its last bit.
    put("A/quad", raw(16, one + 2**59, one + 2**59 + 1, 0xFFFF << 112, 1), float_type(16, 15, 112))
    put("A/large", [2**53 + 1, -(2**63) + 1])
    expected = {"long": long.astype("f8"), "quad": [1, 1 + 2**-52, -np.inf, 0], "large": [2**53, -(2**63)]}
    expect_copies(gridgemm, expected, "--type", "f64")


def test_weights_are_exact_and_a_mask_is_only_zero_or_not(gridgemm):
    save(A=np.ones((4, 1), "f4"), weights=[2**24 + 1])
    assert "16777217" in gridgemm.refuses(*COPY, "--inner", "in.h5:/weights")
    put("mask", raw(16, 1, 0, 0x7FFE << 112, 1 << 127), float_type(16, 15, 112))
    gridgemm(*COPY, "--rows", "in.h5:/mask")
    assert_same(load(), np.ones((2, 1)))


def test_netcdf_values_are_unpacked(gridgemm):
    scale, offset = np.float32(0.3), np.float32(7.1)
    shorts = np.int16([-1, -2, -7, 5, -32767])
    unsigned = {"_Unsigned": np.bytes_("true"), "_FillValue": shorts[:1], "valid_range": np.int16([0, -6])}
    put("A/goes", shorts, scale_factor=[scale], add_offset=[offset], **unsigned)
    put("A/marked", np.float32([1e20, -9, 2, 9e9]), _FillValue=np.float32(-9), missing_value=[1e20, 9e9])
    put("A/default", np.float32([9.969209968386869e36, 1]), _Netcdf4Dimid=0)
    expected = {
        "goes": np.float32([NAN, NAN, 65529, 5, 32769]) * scale + offset,
        "marked": [NAN, NAN, 2, NAN],
        "default": [NAN, 1],
    }
    assert expect_copies(gridgemm, expected) == {"float32"}

    put("A/era", shorts, scale_factor=0.1, _Netcdf4Dimid=0)
    put("A/bounded", shorts, valid_min=np.int16(-2), valid_max=np.int16(4))
    put("A/long", [2 - 2**63, -(2**63)], _Netcdf4Dimid=0)
    put("A/bytes", np.uint8([255]), _Netcdf4Dimid=0)
    put("A/signed_bytes", np.int8([-1]), _Unsigned="True")
    put("A/plain", shorts)
    expected |= {
        "era": np.array([-1, -2, -7, 5, NAN]) * 0.1,
        "bounded": [-1, -2, NAN, NAN, NAN],
        "long": [NAN, -(2.0**63)],
        "bytes": [255],
        "signed_bytes": [255],
        "plain": shorts,
    }
    assert expect_copies(gridgemm, expected, ranks=2) == {"float64"}


@pytest.mark.parametrize(
    ("words", "values", "more"),
    [
        ("f128, .* --type f64", raw(16, 0), {"kind": float_type(16, 15, 112)}),
        ("holds 2 as a boolean", np.uint8([2]), {"kind": h5t.STD_B8LE}),
        ("one type", np.zeros(1, [("r", "f8"), ("i", "i8")]), {}),
        ("_FillValue", np.complex64([1]), {"_FillValue": np.complex64(1)}),
        ("scale_factor is not a number", [1], {"scale_factor": "0.1"}),
        ("valid_range may bound", [1], {"scale_factor": 0.1, "valid_range": [0.0, 1.0]}),
        ("make infinite", np.int16([9]), {"scale_factor": np.float32(1e38)}),
    ],
)
def test_refusal(gridgemm, words, values, more):
    put("A", values, **more)
    assert re.search(words, gridgemm.refuses(*COPY))


def test_type_never_allows_overflow(gridgemm):
    put("A", raw(16, 0x7FFE << 112), float_type(16, 15, 112))
    assert "too large for double precision" in gridgemm.refuses(*COPY, "--type", "f64")


@pytest.mark.parametrize("caps", [[], ["--memory", "300KiB", "--host-memory", "300KiB"]])
def test_an_inexact_integer_that_one_rank_meets(gridgemm, caps):
    values = np.ones((400, 400), "i8")
    values[-1, -1] = 2**53 + 1
    save("big.h5", A=values, B=np.ones((400, 400)))
    product = ("multiply", "big.h5:A", "big.h5:B", "-o", "out.h5", "--grid", "2x1", "--tile", "8")
    assert "9007199254740993" in gridgemm(*product, *caps, ranks=2, status=2).stderr
    assert sorted(path.name for path in gridgemm.files()) == ["big.h5", "in.h5"]
