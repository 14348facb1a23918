"""Operators that make a sequence of tensors, and those that take tensors out of one."""

from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.layer.node import MAX_SLOTS
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.scalars import single_number
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    operator,
)
from armviz.formats.onnx.sequences import TensorSequence
from armviz.formats.onnx.tensors import element_type


def _giving(op: OnnxOperator, sequence: TensorSequence) -> Use:
    op.check_all_read()
    if declared := _declared_tensor(op):
        raise Invalid(f"it gives a sequence, but is declared {declared}", Code.OUTPUT_TYPE)
    op.builder.sequences[op.output_keys[0]] = sequence
    reason = "a sequence is implemented only where SequenceAt or a concatenation reads it"
    return op.layer(L.StandIn, *filter(None, op.inputs), operator=op.type, reason=reason)


def _declared_tensor(op: OnnxOperator) -> TensorInfo | None:
    try:
        return op.declared()
    except Unsupported:  # It is declared as a sequence.
        return None


def _given(op: OnnxOperator) -> TensorSequence:
    if (sequence := op.builder.sequences.get(op[0].key)) is None:
        if op.builder.fact(op[0].key).typed:
            text = f"it reads a sequence, but is given a tensor, {op[0].info}"
            raise Invalid(text, Code.INPUT_TYPE)
        raise Unsupported("the tensors in its sequence are not known before the run")
    if sequence.drops_axis and len(sequence.tensors) > 1 and op.type != "SequenceLength":
        text = "ONNX ignores keepdims where a split has a size, but ONNX Runtime drops the axis"
        op.note_departure(text)
        op.builder.file.shapes_hold = False  # ONNX's inference wrote them, and kept the axis.
    return sequence


@operator("SequenceEmpty", "SequenceConstruct")
def construct(op: OnnxOperator) -> Use:
    dtype = element_type(op.attribute("dtype", 1)) if op.type == "SequenceEmpty" else None
    tensors = _alike([op[n] for n in range(len(op.inputs))])
    return _giving(op, TensorSequence(tensors, dtype=dtype))


@operator("SequenceInsert")
def insert(op: OnnxOperator) -> Use:
    tensors = _listed(op, sequence := _given(op))
    tensors.insert(_position(op.optional(2), len(tensors), last=len(tensors)), op[1])
    return _giving(op, TensorSequence(_alike(tensors, sequence.dtype)))


@operator("SequenceErase")
def erase(op: OnnxOperator) -> Use:
    tensors = _listed(op, _given(op))
    del tensors[_position(op.optional(1), len(tensors), last=len(tensors) - 1)]
    return _giving(op, TensorSequence(tuple(tensors)))


@operator("SplitToSequence")
def split(op: OnnxOperator) -> Use:
    x, sizes, axis = op[0], op.optional(1), op.attribute("axis")
    if x.shape is not None and not -x.rank <= axis < x.rank:
        text = f"axis must name one of the input's {x.rank} axes, but is {axis}"
        raise Invalid(text, Code.AXIS)
    if sizes and sizes.rank > 1:
        raise Invalid(f"split must be a size or a list, but has {sizes.rank} axes", Code.RANK)
    if sizes and not sizes.rank and sizes.value is not None and sizes.value < 1:
        raise Invalid(f"split must be at least 1, but is {sizes.value}", Code.FIELD_VALUE)
    drops_axis = not op.attribute("keepdims") and not (sizes and sizes.rank)
    return _giving(op, TensorSequence((x, sizes) if sizes else (x,), axis, drops_axis))


@operator("SequenceAt")
def at(op: OnnxOperator) -> Use:
    sequence = _given(op)
    if sequence.axis is None:
        count = len(sequence.tensors)
        return op.layer(L.Identity, sequence.tensors[_position(op[1], count, last=count - 1)])
    x, sizes = _split_inputs(sequence)
    fields = {"split_sizes" if sizes and sizes.rank else "size": sizes, "position": op[1]}
    return op.layer(L.Chunk, x, axis=sequence.axis, drop_axis=sequence.drops_axis, **fields)


@operator("SequenceLength")
def length(op: OnnxOperator) -> Use:
    sequence = _given(op)
    if sequence.axis is None:
        return op.layer(L.Identity, op.constant("length", np.array(len(sequence.tensors), "i8")))
    x, sizes = _split_inputs(sequence)
    if sizes and sizes.rank:
        return op.layer(L.ElementCount, sizes).declaring(DataType.Signed64)
    shape = op.step("shape", op.layer(L.Shape, x).declaring(DataType.Signed64))
    whole = op.layer(L.Gather, shape, op.constant("axis", np.array(sequence.axis, "i8")))
    if sizes is None:
        return whole
    size = op.step("size", op.layer(L.Cast, sizes, to=DataType.Signed64))
    spare = op.step("spare", op.layer(L.Subtraction, size, op.constant("one", np.array(1, "i8"))))
    padded = op.step("padded", op.layer(L.Addition, op.step("whole", whole), spare))
    return op.layer(L.Division, padded, size)


@operator("ConcatFromSequence")
def concat(op: OnnxOperator) -> Use:
    sequence, axis, stacks = _given(op), op.attribute("axis"), bool(op.attribute("new_axis"))
    if (rejoined := _rejoined(op, sequence, axis, stacks)) is not None:
        return rejoined
    if not (tensors := _listed(op, sequence)):
        raise Invalid("there must be a tensor to join, but the sequence is empty", Code.INPUT_COUNT)
    if stacks:
        return op.layer(L.Stack, *tensors, axis=axis)
    return op.layer(L.Concat, *tensors, concat_axis=axis)


def _rejoined(op: OnnxOperator, sequence: TensorSequence, axis: int, stacks: bool) -> Use | None:
    """Where joining undoes a split, the number of parts need not be known."""
    if sequence.axis is None:
        return None
    x, sizes = _split_inputs(sequence)
    if (sizes and sizes.rank) or not -x.rank <= axis < x.rank:
        return None
    source, target = sequence.axis % x.rank, axis % x.rank
    if not sequence.drops_axis:
        return op.layer(L.Identity, x) if source == target and not stacks else None
    if not stacks or (sizes and sizes.value != 1):
        return None
    order = [each for each in range(x.rank) if each != source]
    return op.layer(L.Transpose, x, dim_mappings=[*order[:target], source, *order[target:]])


def _split_inputs(sequence: TensorSequence) -> tuple[FileTensor, FileTensor | None]:
    x, *sizes = sequence.tensors
    return x, sizes[0] if sizes else None


def _listed(op: OnnxOperator, sequence: TensorSequence) -> list[FileTensor]:
    """Each tensor on its own. The parts of a split come from a Splitter, which fixes how many."""
    if sequence.axis is None:
        return [*sequence.tensors]
    x, sizes = _split_inputs(sequence)
    fields: dict[str, Any]
    if sizes and sizes.rank:
        fields = {"split_sizes": sizes, "num_views": _part_count((sizes.shape or ())[0])}
    else:
        size = int(sizes.constant("the size of its parts").item()) if sizes else 1
        whole = (x.shape or ())[sequence.axis] if x.rank else 0
        count = _part_count(whole and -(-whole // size))
        parts = [min(size, (whole or 0) - n * size) for n in range(count)]
        fields = {"num_views": count, "split_sizes": parts, "drop_axis": sequence.drops_axis}
    return op.steps("split", op.layer(L.Splitter, x, axis=sequence.axis, **fields))


def _part_count(count: int | None) -> int:
    if not count or count > MAX_SLOTS:
        raise Unsupported(f"its sequence does not hold a known number of tensors, 1 to {MAX_SLOTS}")
    return count


def _alike(tensors: list[FileTensor], stated: DataType | None = None) -> tuple[FileTensor, ...]:
    if len(types := dict.fromkeys(filter(None, [stated, *(x.dtype for x in tensors)]))) > 1:
        text = f"a sequence holds tensors of one type, but these are {' and '.join(types)}"
        raise Invalid(text, Code.INPUT_TYPE)
    return tuple(tensors)


def _position(given: FileTensor | None, count: int, last: int) -> int:
    """A place in a sequence of `count` tensors. Left out, it is `last`."""
    position = last if given is None else int(single_number(given.constant("its position")))
    if not -count <= position <= last:
        text = f"the sequence holds {count} tensors, so it has no position {position}"
        raise Invalid(text, Code.OUT_OF_BOUNDS)
    return position
