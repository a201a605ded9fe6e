"""What an update in place keeps, and files that netCDF goes on using."""

import h5py
import numpy as np
import pytest
from matrices import PRODUCT, assert_same, integers, load, save

A, B, C = integers(6, 5), integers(5, 4), integers(6, 4)


@pytest.fixture(autouse=True)
def inputs(gridgemm):
    save(A=A, B=B)


def update(name="out.h5:C"):
    return (*PRODUCT, "--c", name, "--beta", 1, "-o", name, "--overwrite")


@pytest.mark.parametrize("flags", [(), ("--compress",), ("--checkpoint", 0)], ids=str)
@pytest.mark.parametrize("company", [{}, {"other": C}], ids=["alone", "shared"])
def test_it_keeps_the_users_attributes(gridgemm, company, flags):
    attributes = {
        "units": "m",
        "größe": np.float32(2),
        "names": ["x", "yz"],
        "nothing": h5py.Empty("f"),
        "created": "by hand",
        "seed": "7",
        "alpha": 0.5,
    }
    save("out.h5", C=C, **company)
    with h5py.File("out.h5", "a") as file:
        file["C"].attrs.update(attributes)
    gridgemm(*update(), *flags, "--tolerance", 1e-12)
    gridgemm(*update(), *flags, "--alpha", 2, "--no-check")
    with h5py.File("out.h5") as file:
        assert_same(file["C"][()], 3 * A @ B + C)
        found = file["C"].attrs
        for name, value in attributes.items():
            assert np.all(found[name] == value), name
        assert (found["gridgemm_alpha"], found["verified"]) == ("2", "false")
        assert not {"residual", "tolerance"} & set(found)


def test_it_keeps_what_the_user_added_to_our_output(gridgemm):
    attributes = {"rows": "genes", "seed": "42", "tolerance": "5%"}
    gridgemm(*PRODUCT)
    with h5py.File("out.h5", "a") as file:
        file["C"].attrs.update(attributes)
    for flags in (("--tolerance", 1e-12), ()):
        gridgemm(*update(), *flags)
        with h5py.File("out.h5") as file:
            assert attributes.items() <= dict(file["C"].attrs).items()


@pytest.mark.parametrize("flags", [(), ("--checkpoint", 0)], ids=str)
def test_a_soft_link_stands_for_its_dataset(gridgemm, flags):
    save("out.h5", **{"runs/C": C})
    with h5py.File("out.h5", "a") as file:
        file["latest"] = h5py.SoftLink("/runs/C")
    gridgemm(*update("out.h5:latest"), *flags, ranks=2)
    with h5py.File("out.h5") as file:
        assert file.get("latest", getlink=True).path == "/runs/C"
        assert_same(file["runs/C"][()], A @ B + C)


def test_it_keeps_large_attributes_and_references(gridgemm):
    with h5py.File("out.h5", "w") as file:
        file["axis"] = np.arange(3)
        attributes = file.create_dataset("C", data=C, track_order=True).attrs
        attributes.update(large=np.arange(20000), link=file["axis"].ref)
    gridgemm(*update())
    with h5py.File("out.h5") as file:
        assert_same(file["C"].attrs["large"], np.arange(20000))
        assert file[file["C"].attrs["link"]].name == "/axis"


def test_a_group_keeps_its_attributes_and_those_of_its_members(gridgemm):
    save("out.h5", **{"G/x": C, "G/y": -C})
    with h5py.File("out.h5", "a") as file:
        file["G"].attrs["run"] = 3
        file["G/y"].attrs["units"] = "m"
    gridgemm(*update("out.h5:G"), ranks=2)
    with h5py.File("out.h5") as file:
        assert_same(file["G/y"][()], A @ B - C)
        assert (file["G"].attrs["run"], file["G/y"].attrs["units"]) == (3, "m")


@pytest.mark.parametrize("order", ["row-major", "column-major"])
def test_it_keeps_the_stored_order(gridgemm, order):
    stored = np.transpose if order == "column-major" else np.array
    save("out.h5", C=stored(C))
    with h5py.File("out.h5", "a") as file, h5py.File("in.h5", "a") as inputs:
        file["C"].attrs["gridgemm_order"] = order
        for dataset in inputs.values():
            dataset.attrs["gridgemm_order"] = "row-major"
    gridgemm(*update(), *(["--column-major"] if order == "row-major" else []))
    assert_same(load(), stored(A @ B + C))
    with h5py.File("out.h5") as file:
        assert file["C"].attrs["gridgemm_order"] == order


def netcdf(mode):
    return pytest.importorskip("netCDF4").Dataset("out.nc", mode)


def save_netcdf(kind="f8", steps=6, **attributes):
    with netcdf("w") as file:
        for name, length in {"other": 4, "time": steps, "x": 4}.items():
            file.createDimension(name, length)
        file.createVariable("x", "f8", "x")[:] = np.arange(4)
        for name in ("C", "D"):
            variable = file.createVariable(name, kind, ("time", "x"), fill_value=-99)
            variable.setncatts({"units": "K", **attributes})
            variable[:] = np.ma.masked_where(C.max() == C, C)


@pytest.mark.parametrize("flags", [(), ("--compress",)], ids=str)
@pytest.mark.parametrize(
    "variable",
    [{}, {"steps": None}, {"kind": "i2", "steps": None, "scale_factor": 0.5, "valid_max": 20}],
    ids=["plain", "unlimited", "packed"],
)
def test_a_netcdf_variable_keeps_its_dimensions(gridgemm, variable, flags):
    save_netcdf(**variable)
    gridgemm(*update("out.nc:C"), *flags)
    with netcdf("a") as file:
        assert list(file.dimensions) == ["other", "time", "x"]
        assert (file["C"].dimensions, file["C"].units) == (("time", "x"), "K")
        assert_same(file["C"][:].mask, C.max() == C)
        assert_same(file["C"][:].compressed(), (A @ B + C)[C.max() != C])
        if "steps" in variable:
            file["C"][7] = 1
            assert file["C"][6].mask.all()
    with h5py.File("out.nc") as file:
        assert sorted(file[user].name for user, _ in file["x"].attrs["REFERENCE_LIST"]) == ["/C", "/D"]


def test_a_replaced_variable_leaves_its_dimensions(gridgemm):
    save_netcdf()
    gridgemm(*PRODUCT, "-o", "out.nc:C", "--overwrite")
    with h5py.File("out.nc") as file:
        assert [file[user].name for user, _ in file["x"].attrs["REFERENCE_LIST"]] == ["/D"]
    with netcdf("a") as file:
        assert_same(file["C"][:], A @ B)


@pytest.mark.parametrize("name", ["x", "time"])
def test_a_dimension_is_not_replaced(gridgemm, name):
    save_netcdf()
    assert "is a dimension" in gridgemm.refuses(*PRODUCT, "-o", f"out.nc:{name}", "--overwrite")


@pytest.mark.parametrize("flags", [(), ("--compress",)], ids=str)
def test_netcdf_can_add_to_our_files(gridgemm, flags):
    save(**{"G/x": A, "G/y": -A})
    gridgemm(*PRODUCT, "-o", "out.nc:runs/C", *flags)
    gridgemm("multiply", "in.h5:G", "in.h5:B", "-o", "out.nc:G", *flags)
    with netcdf("a") as file:
        for group in (file, file["runs"], file["G"]):
            group.createDimension("n", 3)
            group.createVariable("added", "f8", "n")[:] = [1, 2, 3]
        file["runs/C"].units = "m"
    with netcdf("r") as file:
        assert_same(file["runs/C"][:], A @ B)
        assert_same(file["G/y"][:], -A @ B)
        assert_same(file["G/added"][:], [1, 2, 3])
