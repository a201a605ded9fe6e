"""Matrix products on any number of GPUs and nodes.

`matmul` multiplies NumPy, CuPy or PyTorch arrays. A `Matrix` is spread over the ranks of a `Context`.
"""

from gridgemm import _core
from gridgemm._context import Context
from gridgemm._errors import BadInputError, CheckError, Error
from gridgemm._files import gemm_files, read, write
from gridgemm._layout import Layout
from gridgemm._level3 import hemm, her2k, herk, symm, syr2k, syrk, trmm, trsm
from gridgemm._matmul import matmul, release
from gridgemm._matrix import Matrix, Part, Stack, redistribute
from gridgemm._outcome import Input, Outcome, Verdict
from gridgemm._products import Request, gemm, gemm_async, verify

__version__: str = _core.version

__all__ = [
    "BadInputError",
    "CheckError",
    "Context",
    "Error",
    "Input",
    "Layout",
    "Matrix",
    "Outcome",
    "Part",
    "Request",
    "Stack",
    "Verdict",
    "gemm",
    "gemm_async",
    "gemm_files",
    "hemm",
    "her2k",
    "herk",
    "matmul",
    "read",
    "redistribute",
    "release",
    "symm",
    "syr2k",
    "syrk",
    "trmm",
    "trsm",
    "verify",
    "write",
]
