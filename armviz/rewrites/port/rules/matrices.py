"""Products of matrices."""

import math

import numpy as np

from armviz import layers as L
from armviz.core.ir.constants import holder_of
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.values import Value


def dense(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """Along the last axis. The weights have a row for each output."""
    rows = x.reshape([x.size // x.shape[-1], x.shape[-1]])
    given = [weights, bias] if bias else [weights]
    if all(holder_of(x.builder.network, each.source) for each in given):
        product = rows.through(L.FullyConnected(transpose_weight_matrix=True), *given)
    else:
        product = rows.through(L.BatchMatMul(transpose_y=True), weights)
        product = product + bias if bias else product
    return product.reshape([*x.shape[:-1], weights.shape[0]])


def matmul(x: Value, y: Value) -> Value:
    """As NumPy's, but a vector's axis of size 1 stays."""
    x = x.reshape([1, x.size]) if x.rank == 1 else x
    y = y.reshape([y.size, 1]) if y.rank == 1 else y
    if y.rank == 2:
        return dense(x, swapped(y))
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    left, right = (
        each.broadcast((*batch, *each.shape[-2:])).reshape([math.prod(batch), *each.shape[-2:]])
        for each in (x, y)
    )
    return left.through(L.BatchMatMul(), right).reshape([*batch, x.shape[-2], y.shape[-1]])


def swapped(x: Value, swaps: bool = True) -> Value:
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return x.transpose(order) if swaps and x.rank > 1 else x


def _fully_connected(at: Original, layer: L.FullyConnected) -> Result:
    x, weights = at.input("input"), at.input("weights")
    bias = [at.input("bias").flat()] if at.has("bias") else []
    length = weights.shape[layer.transpose_weight_matrix]
    rows = x.reshape([x.size // length, length])
    return rows.through(layer.replace(keep_num_dims=False), weights, *bias, to=at.type())


def _gemm(at: Original, layer: L.Gemm) -> Result:
    if isinstance(layer, L.MatMulNBits) and layer.int8_block_size:
        raise Inexpressible("Arm NN cannot round the input to 8 bits block by block")
    a, b = swapped(at.real("a"), layer.transpose_a), swapped(at.real("b"), not layer.transpose_b)
    c = at.real("c") * layer.beta if at.has("c") and layer.beta else None
    if c and layer.alpha == 1 and c.shape[-1:] == (c.size,) == b.shape[:1]:
        return dense(a, b, c.flat())
    product = dense(a, b) * layer.alpha
    return product + c if c else product


def _matrix_product(at: Original, layer: L.BatchMatMul) -> Result:
    """Arm NN's own layer takes no vectors, and misjudges unequal ranks."""
    if (
        not layer.in_armnn
        or layer.adjoint_x
        or layer.adjoint_y
        or layer.data_layout_x.channels_last
    ):
        return None
    return matmul(swapped(at.x, layer.transpose_x), swapped(at.real("y"), layer.transpose_y))


def _einsum(at: Original, layer: L.Einsum) -> Result:
    """Each operand in turn meets the product so far, as a batch of matrices."""
    terms, wanted = layer.letters(at.site)
    if any(len(set(term)) < len(term) for term in terms):
        return None
    x, own = at.x, terms[0]
    for position, operand in enumerate(at.site.inputs[1:], 1):
        later = {*wanted, *(letter for term in terms[position + 1 :] for letter in term)}
        x, own = _contracted(x, own, at.real(operand.slot), terms[position], later)
    summed = [axis for axis, letter in enumerate(own) if letter not in wanted]
    return x.reduce("Sum", summed).transpose([*map(own.index, wanted), *summed])


def _contracted(
    x: Value, left: list[str], y: Value, right: list[str], kept: set[str]
) -> tuple[Value, list[str]]:
    pairs = [*zip(left, x.shape, strict=True), *zip(right, y.shape, strict=True)]
    sizes = dict(sorted(pairs, key=lambda pair: pair[1]))  # A size of 1 broadcasts.
    batch = [letter for letter in left if letter in right and letter in kept]
    summed = [letter for letter in left if letter in right and letter not in kept]
    rows = [letter for letter in left if letter not in right]
    columns = [letter for letter in right if letter not in left]

    def grouped(value: Value, own: list[str], *groups: list[str]) -> Value:
        whole = value.broadcast(tuple(sizes[letter] for letter in own))
        moved = whole.transpose([own.index(letter) for group in groups for letter in group])
        return moved.reshape([math.prod(sizes[letter] for letter in group) for group in groups])

    product = matmul(
        grouped(x, left, batch, rows, summed), grouped(y, right, batch, summed, columns)
    )
    letters = [*batch, *rows, *columns]
    return product.reshape([sizes[letter] for letter in letters]), letters


RULES = [
    Rule(L.FullyConnected, _fully_connected),
    Rule(L.Gemm, _gemm),
    Rule(L.BatchMatMul, _matrix_product),
    Rule(L.Einsum, _einsum),
]
