"""The library's read and write, of slices and of .npy files."""

from processes import run_python

SCRIPT = """
    import h5py, numpy as np, gridgemm
    from mpi4py import MPI

    context = gridgemm.Context(backend="cpu")
    rng = np.random.default_rng(0)
    shapes = {"v": (41,), "m": (19, 23), "column": (19, 1), "s": (6, 9, 11), "thin": (7, 1, 5)}
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    if MPI.COMM_WORLD.rank == 0:
        with h5py.File("in.h5", "w") as file:
            for name, x in arrays.items():
                file[name] = x
                chunks = tuple(map(min, x.shape, (4, 3, 5)))
                file.create_dataset(name + "_chunked", data=x, chunks=chunks)
                file.create_dataset(name + "_gzip", data=x.astype(">f8"), chunks=chunks, compression="gzip")
                np.save(name + "_c.npy", x)
                np.save(name + "_f.npy", np.asfortranarray(x))
    MPI.COMM_WORLD.Barrier()

    def subscript(extent):
        if rng.random() < 0.2:
            return str(rng.integers(-extent, extent))
        step = rng.choice([1, 1, 1, 2, 3, 7, -1, -2, -5])
        bounds = sorted(rng.integers(0, extent + 2, 2), reverse=bool(step < 0))
        start, stop = (rng.choice(["", str(x), str(x - extent)]) for x in bounds)
        return f"{start}:{stop}:{step}"

    wrong = []
    layouts = [gridgemm.Layout(grid=grid, tile=(2, 3)) for grid in [(0, 1), (1, 0)]]
    for trial in range(60):
        name = rng.choice(list(shapes))
        text = "[" + ", ".join(map(subscript, shapes[name])) + "]"
        expected = np.atleast_2d(eval("arrays[name]" + text))
        expected = expected.reshape(np.prod(expected.shape[:-1]), expected.shape[-1])
        for form in "in.h5:{}", "in.h5:{}_chunked", "in.h5:{}_gzip", "{}_c.npy", "{}_f.npy":
            found = gridgemm.read(context, form.format(name) + text, layout=layouts[trial % 2]).gather()
            if MPI.COMM_WORLD.rank == 0 and not np.array_equal(found, expected):
                wrong.append(form.format(name) + text)

    for layout, by_columns in zip(layouts, [False, True]):
        matrix = gridgemm.read(context, "in.h5:m", layout=layout)
        gridgemm.write(matrix, "out.npy", overwrite=True, column_major=by_columns)
        found = np.load("out.npy")
        if not np.array_equal(found, arrays["m"]) or found.flags.f_contiguous != by_columns:
            wrong.append("out.npy")
    if MPI.COMM_WORLD.rank == 0:
        print(wrong)
"""


def test_random_slices_are_those_of_numpy(tmp_path):
    assert run_python(SCRIPT, 2, cwd=tmp_path) == "[]\n"
