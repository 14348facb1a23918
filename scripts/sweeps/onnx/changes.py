"""Changes to one node, such as a converter or a hand edit might make.

Each says what it did, or returns None if it does not apply to the node.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from onnx import AttributeProto, helper

from armviz.formats.onnx.checks.schemas import versions_of
from scripts.sweeps.onnx.drafts import Draft, operator_of
from tests.support.onnx_models import value

_TYPES = ("float32", "float16", "float64", "int64", "int32", "int8", "uint8", "int16", "bool")
_LONGEST_SETTING = 16
_FRESH: dict[int, list[Any]] = {
    AttributeProto.INT: [0, 1, 1, 2, -1],
    AttributeProto.FLOAT: [0.5, 2.0],
    AttributeProto.INTS: [[0], [1, 1], [2, 2], [0, 0, 0, 0], [1, 1, 1, 1]],
    AttributeProto.FLOATS: [[0.5], [1.0, 2.0]],
    AttributeProto.STRING: ["SAME_UPPER", "VALID", "linear", "none", "reverse"],
}


def pick(rng: Generator, options: Sequence[Any]) -> Any:
    return options[rng.integers(len(options))] if len(options) else None


def _nudged(rng: Generator, number: Any) -> Any:
    if isinstance(number, float):
        return pick(rng, [number * 2, number / 12, number * 60, -number, 0.0])
    return pick(rng, [number + 1, number + 1, number - 1, number * 2, number + 4, -number - 1, 0])


def _set_attribute(draft: Draft, name: str, new: Any, kind: int | None = None) -> str:
    kept = [each for each in draft.node.attribute if each.name != name]
    del draft.node.attribute[:]
    draft.node.attribute.extend([*kept, helper.make_attribute(name, new, attr_type=kind)])
    return f"{name} = {new!r}"


def _plain_attribute(draft: Draft, rng: Generator) -> AttributeProto | None:
    return pick(rng, [each for each in draft.node.attribute if each.type in _FRESH])


def opset(draft: Draft, rng: Generator) -> str | None:
    if draft.node.domain:
        return None
    edges = [each.since + step for each in versions_of(draft.node.op_type) for step in (-1, 0)]
    old, draft.opset = draft.opset, pick(rng, [n for n in (*edges, 11, 13, 17, 21, 35) if n >= 7])
    return f"opset {old} became {draft.opset}"


def ir_version(draft: Draft, rng: Generator) -> str | None:
    draft.model.ir_version = pick(rng, [4, 8, 20])
    return f"IR version {draft.model.ir_version}"


def attribute_value(draft: Draft, rng: Generator) -> str | None:
    if (attribute := _plain_attribute(draft, rng)) is None:
        return None
    old = helper.get_attribute_value(attribute)
    if isinstance(old, bytes):
        new = pick(rng, [old.swapcase(), old + b"s", *_FRESH[AttributeProto.STRING]])
    elif not isinstance(old, list):
        new = _nudged(rng, old)
    elif old and rng.random() < 0.6:
        at = rng.integers(len(old))
        new = [*old[:at], _nudged(rng, old[at]), *old[at + 1 :]]
    else:
        new = pick(rng, [old[1:], old + old[-1:]])
    return _set_attribute(draft, attribute.name, new, attribute.type)


def attribute_type(draft: Draft, rng: Generator) -> str | None:
    if (attribute := _plain_attribute(draft, rng)) is None:
        return None
    return _set_attribute(draft, attribute.name, pick(rng, [1, 1.0, [1], "1"]))


def attribute_added(draft: Draft, rng: Generator) -> str | None:
    """One that some version of the operator has, or another operator's."""
    known = [
        pair for each in versions_of(operator_of(draft.node)) for pair in each.attributes.items()
    ]
    name, kind = pick(rng, [*(p for p in known if p[1] in _FRESH), ("axis", AttributeProto.INT)])
    return _set_attribute(draft, name, pick(rng, _FRESH[kind]))


def attribute_dropped(draft: Draft, rng: Generator) -> str | None:
    if (attribute := pick(rng, draft.node.attribute)) is None:
        return None
    name = attribute.name
    draft.node.attribute.remove(attribute)
    return f"{name} was dropped"


def one_type(draft: Draft, rng: Generator) -> str | None:
    if (name := pick(rng, draft.operands)) is None:
        return None
    draft.arrays[name] = _cast(draft.arrays[name], dtype := pick(rng, _TYPES))
    return f"{name} became {dtype}"


def every_type(draft: Draft, rng: Generator) -> str | None:
    if (name := pick(rng, draft.operands)) is None:
        return None
    old, new = draft.arrays[name].dtype, pick(rng, _TYPES)
    draft.arrays |= {k: _cast(x, new) for k, x in draft.arrays.items() if x.dtype == old}
    return f"all that is {old} became {new}"


@np.errstate(all="ignore")
def _cast(array: np.ndarray, dtype: str) -> np.ndarray:
    return array.astype(dtype)


def size(draft: Draft, rng: Generator) -> str | None:
    if (name := pick(rng, [n for n in draft.operands if draft.arrays[n].ndim])) is None:
        return None
    shape = list(draft.arrays[name].shape)
    old = shape[axis := rng.integers(len(shape))]
    shape[axis] = pick(rng, [n for n in (old + 1, old - 1, old * 2, 1) if 0 < n != old])
    return _reshaped(draft, name, shape)


def rank(draft: Draft, rng: Generator) -> str | None:
    if (name := pick(rng, draft.operands)) is None:
        return None
    old = draft.arrays[name].shape
    options = [(1, *old), (*old, 1), old[1:], old[:-1], (draft.arrays[name].size,)]
    return _reshaped(draft, name, pick(rng, [shape for shape in options if len(shape) != len(old)]))


def _reshaped(draft: Draft, name: str, shape: Sequence[int]) -> str:
    old = draft.arrays[name]
    draft.arrays[name] = np.resize(old, shape)
    return f"{name} went from {old.shape} to {tuple(shape)}"


def setting(draft: Draft, rng: Generator) -> str | None:
    """An entry of a small tensor: a scale, zero point, size, axis or index."""
    arrays = {name: draft.arrays[name] for name in draft.operands}
    small = [
        n for n, x in arrays.items() if 0 < x.size <= _LONGEST_SETTING and x.dtype.kind in "fiu"
    ]
    if (name := pick(rng, [n for n in small if n not in draft.fed])) is None:
        return None
    array = draft.arrays[name] = arrays[name].copy()
    old = array.item(at := rng.integers(array.size))
    array.flat[at] = _cast(np.array(_nudged(rng, old if abs(old) < 2**40 else 1)), array.dtype)
    return f"entry {at} of {name} went from {old} to {array.item(at)}"


def input_count(draft: Draft, rng: Generator) -> str | None:
    inputs = draft.node.input
    if not inputs:
        return None
    old, at = list(inputs), rng.integers(len(inputs))
    inputs[:] = pick(rng, [old[:-1], [*old, old[at]], [*old[:at], "", *old[at + 1 :]]])
    return f"its inputs went from {old} to {inputs}"


def output_count(draft: Draft, rng: Generator) -> str | None:
    outputs, graph = draft.node.output, draft.model.graph
    if len(outputs) > 1 and rng.random() < 0.5:
        kept = [each for each in graph.output if each.name != outputs[-1]]
        del outputs[-1], graph.output[:]
        graph.output.extend(kept)
        return "its last output was dropped"
    outputs.append("another")
    graph.output.append(value("another"))
    return "it gained an output"


def rewired(draft: Draft, rng: Generator) -> str | None:
    inputs, earlier = draft.node.input, draft.model.graph.node[: draft.position]
    if not inputs:
        return None
    old, at = list(inputs), rng.integers(len(inputs))
    sources = [name for node in earlier[-8:] for name in node.output] + old
    inputs[at] = pick(rng, [*(name for name in sources if name != old[at]), f"{old[at]}_0"])
    return f"its inputs went from {old} to {inputs}"


def repeated(draft: Draft, rng: Generator) -> str | None:
    """A copy of the node that keeps its name, its outputs' names, or neither."""
    draft.node.name = draft.node.name or "node"
    graph, kept = draft.model.graph, pick(rng, ["name", "outputs", "neither"])
    graph.node.append(draft.node)
    if kept != "name":
        graph.node[-1].name = "copy"
    if kept != "outputs":
        graph.node[-1].output[:] = [name and f"{name}_copy" for name in draft.node.output]
    return f"a copy was added that keeps {kept}"


def reordered(draft: Draft, rng: Generator) -> str | None:
    nodes = draft.model.graph.node
    if len(nodes) < 2:
        return None
    nodes.append(nodes.pop(draft.position))
    return "it was moved to the end"


def declared(draft: Draft, rng: Generator) -> str | None:
    graph, name = draft.model.graph, pick(rng, [*filter(None, draft.node.output)])
    stated = value(name, dtype := pick(rng, _TYPES))
    listed = [each for each in graph.output if each.name == name]
    (listed[0] if listed else graph.value_info.add()).CopyFrom(stated)
    return f"{name} was declared {dtype}"


Change = Callable[[Draft, Generator], str | None]
CHANGES: dict[str, list[Change]] = {
    "opset": [opset] * 9 + [ir_version],
    "attribute": [attribute_value] * 4
    + [attribute_added] * 2
    + [attribute_dropped, attribute_type],
    "type": [one_type, one_type, every_type, every_type, declared],
    "size": [size],
    "rank": [rank],
    "count": [input_count] * 3 + [output_count],
    "setting": [setting],
    "wiring": [rewired] * 3 + [repeated, reordered],
}
"""By kind. A change that is listed more often is drawn more often."""
