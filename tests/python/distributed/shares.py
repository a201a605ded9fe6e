import gc
import weakref

import numpy as np
from mpi4py import MPI

from gridgemm import Layout, Matrix

WORLD = MPI.COMM_WORLD
SMALL_TILES = Layout(tile=(4, 3))
BY_ROWS = Layout(grid=(0, 1), tile=(5, 7))


def expect(matrix, wanted):
    whole = matrix.gather()
    assert (whole is None) == (WORLD.rank != 0)
    assert (matrix.shape, matrix.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(WORLD.bcast(whole), wanted, strict=True)


def shares_of(context, whole, layout=SMALL_TILES, order="C"):
    parts = Matrix.zeros(context, whole.shape, layout=layout).parts()
    return [whole[np.ix_(part.rows, part.cols)].copy(order) for part in parts]


def wrapped(context, whole, convert=lambda share: share):
    """A matrix that alone holds its arrays, and weak references to them."""
    arrays = [convert(share) for share in shares_of(context, whole)]
    return Matrix.wrap(context, whole.shape, arrays, layout=SMALL_TILES), list(map(weakref.ref, arrays))


def alive(references):
    gc.collect()
    return [reference() is not None for reference in references]


def everywhere(matrix):
    return WORLD.bcast(matrix.gather())


def transposed(context, a):
    return Matrix.scatter(context, a.T, layout=BY_ROWS).T


def offset(context, a):
    padded = np.pad(a, ((3, 1), (2, 4)), constant_values=np.nan)
    return Matrix.scatter(context, padded, layout=Layout(grid=(0, 1), tile=2, grid_order="F"))[3:-1, 2:-4]


# Ways to a matrix with an array's values. On a GPU, the wrapped one is in host memory.
FORMS = {
    "tiled": lambda context, a: Matrix.scatter(context, a, layout=SMALL_TILES),
    "transposed": transposed,
    "conjugated": lambda context, a: Matrix.scatter(context, a.conj().T, layout=Layout(tile=1)).H,
    "offset": offset,
    "wrapped": lambda context, a: wrapped(context, a)[0],
}
