"""Sound models to change: ONNX's test cases, cases for ONNX Runtime's operators, and exports."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from armviz.formats.onnx.checks.schemas import versions_of
from armviz.formats.onnx.operator import operator
from scripts.sweeps.onnx.drafts import Draft, operator_of
from scripts.sweeps.onnx.oracles import NEWEST_OPSET, run_in_onnxruntime
from scripts.sweeps.onnx.own_seeds import own_models
from tests.support.models import PUBLIC
from tests.support.onnx_backend import cases

_MOST_ELEMENTS = 50_000


@cache
def by_operator() -> dict[str, list[Draft]]:
    """For each operator that armviz reads. Raises if one has no seed."""
    found = defaultdict(list)
    for draft in (*_backend_cases(), *(Draft.of(*each) for each in own_models())):
        nodes = draft.model.graph.node
        for position, node in enumerate(nodes):
            found[operator_of(node)].append((len(nodes) > 1, position, draft))
    if missing := operator.table.keys() - found.keys():
        raise LookupError(f"The sweep has no seed for {', '.join(sorted(missing))}.")
    return {name: _simplest(found[name]) for name in sorted(operator.table)}


def _simplest(options: list[tuple[bool, int, Draft]]) -> list[Draft]:
    chosen = [each for each in options if not each[0]] or options
    return [replace(draft, position=position) for _, position, draft in chosen]


@cache
def sound(name: str) -> list[Draft]:
    """An operator's seeds that ONNX Runtime gets right, or all if there is none."""
    drafts = by_operator()[name]
    found = (next(filter(_is_sound, _in_older_opsets(draft)), None) for draft in drafts)
    return [draft for draft in found if draft] or drafts


def _in_older_opsets(draft: Draft) -> Iterator[Draft]:
    """First as it is. ONNX Runtime's kernels lag behind the newest versions of operators."""
    yield draft
    for schema in reversed(versions_of(draft.node.op_type)[-3:-1]):
        older = draft.copy()
        older.opset = schema.since
        yield older


def _is_sound(draft: Draft) -> bool:
    outputs = run_in_onnxruntime(draft.serialized(), draft.feeds).outputs.values()
    return bool(outputs) and all(
        isinstance(x, np.ndarray)
        and x.shape == y.shape
        and np.allclose(x.astype(float), y.astype(float), 1e-2, 1e-2, equal_nan=True)
        for x, y in zip(outputs, draft.expected, strict=False)
    )


@cache
def exports() -> list[Draft]:
    folder, drafts = PUBLIC.parent / "exported", []
    for name, entry in sorted(json.loads((folder / "index.json").read_text()).items()):
        model, sizes = onnx.load(folder / name), entry.get("exported_at") or entry["sizes"][0]
        feeds = {
            each.name: _sample(each, [sizes.get(n, n) for n in entry["inputs"][each.name]])
            for each in model.graph.input
        }
        drafts.append(Draft.of(model, feeds))
    return drafts


def _sample(described: onnx.ValueInfoProto, shape: list[int]) -> np.ndarray:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(described.type.tensor_type.elem_type)
    reals = np.random.default_rng(0).uniform(-1, 1, shape)
    return (reals if dtype.kind == "f" else np.ones(shape)).astype(dtype)


def _backend_cases() -> Iterator[Draft]:
    for case in cases():
        given, expected = ([*map(_array, side)] for side in case.data_sets[0])
        if "_expanded" in case.name or any(x is None for x in (*given, *expected)):
            continue
        names = [each.name for each in case.model.graph.input]
        draft = Draft.of(case.model, dict(zip(names, given, strict=False)))
        draft.expected = expected
        nodes = draft.model.graph.node
        if all(node.domain or onnx.defs.has(node.op_type, NEWEST_OPSET) for node in nodes):
            draft.opset = min(draft.opset, NEWEST_OPSET)
        yield draft


def _array(data: object) -> np.ndarray | None:
    """None for a sequence, for text and for a large tensor."""
    array = numpy_helper.to_array(data) if isinstance(data, TensorProto) else data
    is_numeric = isinstance(array, np.ndarray | np.generic) and array.dtype.kind not in "OU"
    return np.asarray(array) if is_numeric and array.size <= _MOST_ELEMENTS else None
