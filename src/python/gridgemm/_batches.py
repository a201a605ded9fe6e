"""Turns the arguments of `matmul` into the extension's batches, copying only what it cannot use in place."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridgemm import _core
from gridgemm._arrays import TYPE_NAMES, Loan, lend, lend_new, lend_or_copy, overlapping
from gridgemm._context import Context
from gridgemm._layout import Order
from gridgemm._libraries import Library
from gridgemm._replicas import wrap_whole
from gridgemm._shapes import Form, Shape


@dataclass(frozen=True)
class Product:
    """Arguments that fit together. The arrays may have any types and strides, and may overlap."""

    form: Form
    conjugated: set[str]
    """The stacks that stand for their conjugates."""
    dtype: np.dtype[Any]
    result_dtype: np.dtype[Any]
    result: Any
    """As a stack."""


def multiply(
    context: Context,
    library: Library,
    products: list[Product],
    alpha: complex,
    beta: complex,
    reduce: str,
    options: _core.GemmOptions,
) -> None:
    # The extension's stacks have at least one page.
    products = [product for product in products if 0 not in product.form.batch]
    if not products:
        return
    with context._use():
        lender = _Lender(context, library)
        operands = [lender.operands(product) for product in products]
        in_place = [lend(library, product.result, product.result_dtype) for product in products]
        clashing = overlapping([*in_place, *lender.loans])
        batches, copies = [], []
        for i, (product, stacks, loan) in enumerate(zip(products, operands, in_place, strict=True)):
            if loan is None or i in clashing:
                work, loan = lend_new(library, product.result.shape, product.result_dtype)
                if beta != 0 and "c" not in stacks:
                    work[...] = product.result
                copies.append((product.result, work))
            result = lender.wrap(loan, product.result.shape, product.result_dtype, _folding_order(product))
            b, c, inner = (stacks.get(name) for name in ("b", "c", "inner"))
            batches.append(
                _core.Batch(stacks["a"], b, result, alpha, beta, c, inner, product.form.rows, reduce)
            )
        _core.gemm(batches, options)
    for array, work in copies:
        array[...] = work


def _folding_order(product: Product) -> Order | None:
    """Pages that share an operand are one large product, if they all follow one another in this order."""
    stacks = product.form.stacks
    if product.form.batch and "b" in stacks:
        if math.prod(stacks["b"].shape[:-2]) == 1:
            return "C"
        if math.prod(stacks["a"].shape[:-2]) == 1:
            return "F"
    return None


class _Lender:
    """Wraps each array once, so that an array and its transpose become views of one matrix, even if copied.

    That is how the extension knows a Gram matrix. The arrays must outlive this, as addresses identify them.
    """

    def __init__(self, context: Context, library: Library) -> None:
        self._context, self._library = context, library
        self._known: dict[object, _core.Stack] = {}
        self.loans: list[Loan] = []

    def operands(self, product: Product) -> dict[str, _core.Stack]:
        stacks = {}
        for name, array in product.form.stacks.items():
            conjugated = name in product.conjugated
            if self._library.is_conjugated(array):
                array, conjugated = array.conj(), not conjugated
            stack = self._stack(self._without_repeats(array), product)
            stacks[name] = stack.with_op("t").with_op("c") if conjugated else stack
        return stacks

    def wrap(self, loan: Loan, shape: Shape, dtype: np.dtype[Any], wish: Order | None) -> _core.Stack:
        self.loans.append(loan)
        *batch, rows, cols = shape
        pages = math.prod(batch)
        order = wish if wish in loan.ld and pages > 1 else loan.order
        whole = (pages * rows, cols) if order == "C" else (rows, pages * cols)
        return _core.Stack(wrap_whole(self._context, whole, dtype, loan, order), pages)

    def _without_repeats(self, array: Any) -> Any:
        """Undoes the broadcasting of leading axes."""
        steps = self._library.strides(array)[:-2]
        return array[tuple(slice(None if step else 1) for step in steps)] if 0 in steps else array

    def _stack(self, array: Any, product: Product) -> _core.Stack:
        library, dtype = self._library, product.dtype
        *batch, rows, cols = zip(array.shape, library.strides(array), strict=True)
        wanted = product.form.batch if math.prod(array.shape[:-2]) > 1 else None
        memory = (
            library.address(array),
            array.dtype,
            library.is_negated(array),
            TYPE_NAMES[dtype],
            wanted,
            *batch,
        )
        if known := self._known.get((memory, rows, cols)):
            return known
        if known := self._known.get((memory, cols, rows)):
            return known.with_op("t")
        if wanted is not None and math.prod(array.shape[:-2]) != math.prod(wanted):
            # A stack has one page or all of them.
            array = library.broadcast(array, (*wanted, *array.shape[-2:]))
        stack = self.wrap(lend_or_copy(library, array, dtype), array.shape, dtype, _folding_order(product))
        self._known[memory, rows, cols] = stack
        return stack
