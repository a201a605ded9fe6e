"""`multiply` and `verify` with more than two factors."""

import functools
import signal
from pathlib import Path

import h5py
import numpy as np
import producers
import pytest
from launcher import injecting
from matrices import apply, assert_same, integers, load, load_report, random, save

REPORT = ("--report", "report.json")
TIGHT = ("--memory", "256KiB", "--host-memory", "256KiB")


def saved(*factors):
    save(**{f"F{i}": factor for i, factor in enumerate(factors)})
    return [f"in.h5:/F{i}" for i in range(len(factors))]


def of_sides(*sides, values=integers):
    return [values(*sides[i : i + 2], seed=i) for i in range(len(sides) - 1)]


def product(factors):
    return functools.reduce(np.matmul, factors)


def multiply(gridgemm, names, *flags, **options):
    """The report of a chain that must pass its check, and leave nothing hidden behind."""
    gridgemm("multiply", *names, "-o", "out.h5", *REPORT, *flags, **options)
    assert not list(gridgemm.folder.glob(".*"))
    report = load_report()
    assert report["verified"]
    return report


def homes(report):
    """Where each intermediate was made."""
    return [step["residence"]["c"] for step in report["chain"]["products"][:-1]]


def test_the_order_is_the_cheapest_and_is_shown(gridgemm):
    """The example of Cormen, Leiserson, Rivest and Stein, which takes 15125 multiplications."""
    factors = of_sides(30, 35, 15, 5, 10, 20, 25)
    order = "(A1 * (A2 * A3)) * ((A4 * A5) * A6)"
    run = gridgemm("multiply", *saved(*factors), "-o", "out.h5", *REPORT)
    assert_same(load(), product(factors))
    assert f"order    {order}: " in run.stdout
    report = load_report()
    chain = report["chain"]
    assert (chain["order"], chain["operations"]) == (order, 2 * 15125)
    assert chain["operations_left_to_right"] == 2 * 40500
    assert [step["formula"] for step in chain["products"]][:3] == ["A2 * A3", "A1 * (A2 * A3)", "A4 * A5"]
    assert homes(report) == ["device"] * 4
    assert report["shape"] == {"m": 30, "n": 25, "k": 5}
    assert list(report["inputs"]) == ["a1", "a2", "a3", "a4", "a5", "a6"]
    with h5py.File("out.h5") as file:
        marks = {key: np.asarray(text).astype(str).item() for key, text in file["C"].attrs.items()}
    assert (marks["a6"], marks["chain_order"], marks["verified"]) == ("in.h5:/F5", order, "true")


@pytest.mark.parametrize(("first", "last"), [(True, False), (False, True), (True, True)])
def test_vectors_at_the_ends(gridgemm, first, last):
    factors = of_sides(6, 7, 8, 9)
    factors = [factors[0][0] if first else factors[0], factors[1], factors[2][:, 0] if last else factors[2]]
    names = saved(*factors)
    multiply(gridgemm, names)
    assert_same(load(), product(factors))
    gridgemm("verify", *names, "out.h5")


@pytest.mark.parametrize("sides", [(4, 5, 0, 6, 3), (0, 5, 4, 3)])
def test_empty_factors(gridgemm, sides):
    multiply(gridgemm, saved(*of_sides(*sides)))
    assert_same(load(), np.zeros((sides[0], sides[-1])))


def test_ops_types_scalars_and_an_update_in_place_from_a_config(gridgemm):
    q, a, c = integers(30, 7, "c64"), integers(30, 30, "f64").astype(np.int32), integers(7, 7, "f32")
    Path("job").mkdir()
    save("job/in.h5", Q=q, A=a, C=c)
    Path("job/run.toml").write_text(
        'a = "in.h5:/Q"\nb = "in.h5:/A"\nmore = ["in.h5:/Q"]\nops = ["c", "t", "n"]\n'
        'c = "in.h5:/C"\nbeta = -2\nalpha = "1+2i"\noutput = "in.h5:/C"\noverwrite = true\n'
    )
    gridgemm("multiply", "--config", "job/run.toml", *REPORT, ranks=2)
    assert_same(load("job/in.h5"), (1 + 2j) * (apply("c", q) @ a.T @ q) - 2 * c)
    report = load_report()
    assert (report["type"], report["verified"], report["chain"]["ops"]) == ("c128", True, ["c", "t", "n"])


def test_op_a_and_op_b_are_the_first_two_factors(gridgemm):
    a, b, c = of_sides(5, 6, 7, 8)
    names = saved(a.T, b.T, c)
    multiply(gridgemm, names, "--op-a", "t", "--op-b", "t")
    assert_same(load(), a @ b @ c)
    gridgemm("multiply", *names[:2], "--ops", "t,t", "-o", "pair.h5", *REPORT)
    assert_same(load("pair.h5"), a @ b)
    assert load_report()["chain"] is None


def test_column_major_matlab_and_compressed_inputs(gridgemm):
    a, b, c, d = of_sides(9, 20, 4, 30, 11)
    with producers.with_header("in.mat", producers.MATLAB) as file:
        producers.matlab(file, "B", b)
    save(A=a.T, D=d.T)
    with h5py.File("in.h5", "a") as file:
        file.create_dataset("C", data=c.T, compression="gzip")
    names = ["in.h5:/A", "in.mat:/B", "in.h5:/C", "in.h5:/D"]
    gridgemm("multiply", *names, "--column-major", "-o", "out.mat", ranks=2)
    assert_same(load("out.mat").T, a @ b @ c @ d)
    gridgemm("verify", *names, "out.mat", "--column-major")


@pytest.mark.parametrize(
    ("caps", "ranks", "home"),
    [
        ((), 3, "device"),
        (("--memory", "256KiB"), 1, "host"),
        (("--memory", "256KiB"), 2, "host"),
        (TIGHT, 1, "file"),
        (TIGHT, 2, "file"),
    ],
)
def test_intermediates_go_where_there_is_room(gridgemm, caps, ranks, home):
    factors = of_sides(300, 310, 250, 320, 290)
    names = saved(*factors)
    report = multiply(gridgemm, names, *caps, ranks=ranks)
    assert_same(load(), product(factors))
    assert report["chain"]["order"] == "(A1 * A2) * (A3 * A4)"
    assert homes(report) == [home, home]
    if caps:
        assert report["memory"]["peak"] <= 256 * 1024


def test_a_power_replaces_its_own_factor_in_a_matlab_file_by_way_of_temporary_files(gridgemm):
    a = integers(250, 250)
    with producers.with_header("in.mat", producers.MATLAB) as file:
        producers.matlab(file, "A", a)
        producers.matlab(file, "other", a[:2])
    gridgemm("multiply", *["in.mat:/A"] * 3, "-o", "in.mat:/A", "--overwrite", *TIGHT, *REPORT, ranks=2)
    assert homes(load_report()) == ["file"]
    assert_same(load("in.mat", "A").T, a @ a @ a)
    assert_same(load("in.mat", "other").T, a[:2])
    assert not list(gridgemm.folder.glob(".*"))


def test_reproducible_math_gives_the_same_bits_on_any_grid(gridgemm):
    names = saved(*of_sides(40, 50, 30, 60, values=random))
    multiply(gridgemm, names, "--math", "reproducible")
    alone = load()
    report = multiply(gridgemm, names, "--math", "reproducible", "--grid", "1x2", "--overwrite", ranks=2)
    assert_same(load(), alone)
    assert [step["math"] for step in report["chain"]["products"]] == ["reproducible"] * 2


def test_a_tolerance_holds_for_each_product(gridgemm):
    factors = of_sides(40, 50, 30, 60, values=random)
    names = saved(*factors)
    loose = ("--math", "reproducible", "--tolerance", "1e-6")
    multiply(gridgemm, names, *loose)
    assert 1e-11 < np.abs(load() - product(factors)).max() < 1e-3
    gridgemm("verify", *names, "out.h5", *loose)
    gridgemm("verify", *names, "out.h5", status=3)


def cancelling(kind):
    """The first product is zero but for rounding, and is not the one that gridgemm makes first."""
    basis = np.linalg.qr(random(200, 200, kind))[0]
    return [basis[:, :120].conj().T, basis[:, 120:] @ random(80, 90, kind), random(90, 40, kind)]


def badly_scaled(kind):
    rng = np.random.default_rng(1)
    factors = of_sides(30, 40, 50, 20, 35, values=functools.partial(random, kind=kind))
    scaled = [
        x * 10.0 ** rng.uniform(-4, 4, (len(x), 1)) * 10.0 ** rng.uniform(-4, 4, x.shape[1]) for x in factors
    ]
    return [x.astype(factors[0].dtype) for x in scaled]


@pytest.mark.parametrize("kind", ["f32", "c128"])
@pytest.mark.parametrize("chain", [cancelling, badly_scaled])
def test_hard_chains_raise_no_false_alarm(gridgemm, chain, kind):
    factors = chain(kind)
    names = saved(*factors)
    multiply(gridgemm, names)
    save("numpy.h5", C=product(factors))
    gridgemm("verify", *names, "numpy.h5", *REPORT)
    assert load_report()["verified"]


@pytest.mark.parametrize(("caps", "ranks"), [((), 1), (("--memory", "96KiB", "--host-memory", "64KiB"), 2)])
def test_verify_allows_another_order_but_no_wrong_entry(gridgemm, caps, ranks):
    a, b, c = cancelling("f64")
    names = saved(a, b, c[:, :1] @ np.ones((1, 100)))
    theirs = a @ (b @ load("in.h5", "F2"))
    save("out.h5", C=theirs)
    run = gridgemm("verify", *names, "out.h5:/C", *caps, *REPORT, ranks=ranks)
    assert load_report()["chain"]["wide_bound"]
    assert "rounding of the whole chain" in run.stdout
    theirs[5, 7] += 1e-8
    save("out.h5", wrong=theirs)
    assert "(5, 7)" in gridgemm("verify", *names, "out.h5:/wrong", *caps, ranks=ranks, status=3).stderr
    assert not list(gridgemm.folder.glob(".*"))


def test_verify_finds_a_wrong_entry_that_the_bound_for_any_order_would_hide(gridgemm):
    factors = of_sides(*[200] * 7, values=functools.partial(random, kind="f32"))
    result = product(factors)
    error = 0.1 * result.std()
    assert error < 1000 * 2.0**-24 * product([np.abs(x) for x in factors]).min()
    result[5, 7] += error
    save("out.h5", C=result)
    assert "(5, 7)" in gridgemm("verify", *saved(*factors), "out.h5", status=3).stderr


def test_an_intermediate_that_overflows_is_not_verified(gridgemm):
    ones = np.ones((4, 4), np.float32)
    run = gridgemm("multiply", *saved(ones * 1e30, ones * 1e30, ones * 1e-30), "-o", "out.h5", *REPORT)
    assert "NOT VERIFIED" in run.stdout
    assert (load_report()["verified"], load_report()["unchecked_rows"]) == (False, 4)


def test_a_nan_in_an_input_is_no_fault(gridgemm):
    factors = of_sides(5, 6, 4, 7)
    factors[0][2, 3] = np.nan
    multiply(gridgemm, saved(*factors))
    assert_same(load(), product(factors))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("A B A", "factors 2 and 3 do not fit: in.h5:/B is 5x6, and in.h5:/A is 4x5"),
        ("A v B", "in.h5:/v is a vector of 5, but a chain takes matrices"),
        ("A B stack", "in.h5:/stack is 2x6x3, but a chain takes matrices"),
        ("A group C", "in.h5:/group is a group"),
        ("A B C --checkpoint=5", "--checkpoint cannot go with a chain"),
        ("A B C --reduce=sum", "--reduce cannot go with a chain"),
        ("A B C --inner=in.h5:/v", "--inner cannot go with a chain"),
        ("A B C --rows=in.h5:/v", "--rows cannot go with a chain"),
        ("A B C --ops=t,n", "each of the 3 factors"),
        ("A B C --ops=n,n,n --op-a=t", "--ops cannot go with --op-a"),
        ("A B C --beta=1 --c=in.h5:/column", "--c needs the shape of the product, 4x3"),
        ("A B C --math=tf32", "--math tf32 is for f32"),
        ("A B C --memory=1KiB", "--memory"),
    ],
)
def test_what_cannot_apply_is_refused(gridgemm, arguments, words):
    a, b, c = of_sides(4, 5, 6, 3)
    save(A=a, B=b, C=c, v=a[0], column=a[:, :1], stack=np.stack([c, c]), **{"group/B": b})
    typed = [word if word.startswith("-") else f"in.h5:/{word}" for word in arguments.split()]
    assert words in gridgemm.refuses(
        "multiply", *typed, "-o", "out.h5", ranks=2 if arguments == "A B A" else 1
    )


def test_a_report_cannot_replace_a_factor(gridgemm):
    names = saved(*of_sides(4, 4, 4))
    save("third.h5", X=integers(4, 4))
    said = gridgemm.refuses("multiply", *names, "third.h5", names[0], "-o", "out.h5", "--report", "third.h5")
    assert "is also the file of" in said


@pytest.mark.parametrize("fault", [f"signal {signal.SIGTERM:d}", "spoil 1"])
def test_temporary_files_go_with_a_job_that_fails(gridgemm, fault):
    command = ["multiply", *saved(*of_sides(300, 300, 300, 300)), "-o", "out.h5", *TIGHT]
    with gridgemm.start(*command, wrapper=injecting(f"0 cblas 2 {fault}")) as process:
        _, stderr = process.communicate()
    assert "injected" in stderr
    assert process.returncode != 0
    assert [path.name for path in gridgemm.folder.iterdir()] == ["in.h5"]


@pytest.mark.gpu
def test_a_chain_on_the_gpu(gridgemm):
    gridgemm.backend = "cuda"
    factors = of_sides(900, 950, 700, 960, 880)
    names = saved(*factors)
    for flags, home in [((), "device"), (("--devices", "0,0"), "device"), (("--memory", "4MiB"), "host")]:
        report = multiply(gridgemm, names, "--overwrite", *flags)
        assert_same(load(), product(factors))
        assert homes(report) == [home, home]
    gridgemm("verify", *names, "out.h5")
