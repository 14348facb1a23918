"""The arithmetic behind an element that a layer computes, in words."""

from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from armviz.analysis.tracing.calculator import calculate
from armviz.analysis.tracing.elements import MOST_STEPS, Account, TracedElement, label
from armviz.analysis.tracing.equations import equation
from armviz.analysis.tracing.layers import TracedLayer, blaming
from armviz.core.formulas import PRECISIONS, number, weighted_sum, written
from armviz.core.inference.workload import Workload, encoding_read, results_of
from armviz.core.layer.traits import Values
from armviz.core.reading import Formula, Index, Patch
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import decode
from armviz.core.text import counted


@np.errstate(all="ignore")
def account_of_computation(element: TracedElement) -> Account:
    patches, result = {slot: _patch(element, slot) for slot in element.rules}, _result(element)
    write = partial(_formula, element, patches, result)
    formula_with = cache(partial(written, write))
    formula, is_real = formula_with(PRECISIONS[0]), element.layer.values is Values.REAL
    dtype = DataType.Float32 if is_real and element.info.is_quantized else element.info.dtype
    text = equation(lambda digits: formula_with(digits).text, result, dtype)
    steps = [_step(formula_with, position) for position in range(len(formula.steps))]
    if is_real:
        text += element.as_encoded(result)
        decoding = [step for slot in patches for step in _decoding(element, slot)]
        steps = [*decoding, *steps, *element.encoding(result)]
    elif element.info.is_quantized:
        text += f", which stands for {number(element.real)}"
        steps += element.decoding()
    weights = {slot: formula.weights.get(slot, patch.weights) for slot, patch in patches.items()}
    with blaming(element.site, "arithmetic"):  # Its weights may not fit what is read.
        return Account(text, steps, element.reads(weights))


def _step(formula_with: Callable[[int], Formula], position: int) -> str:
    """A step such as `mean = (1 + 3) / 2 = 2` has to hold as well."""
    step = formula_with(PRECISIONS[0]).steps[position]
    *sides, shown = step.split(" = ")
    result = calculate(shown)
    if not sides or result is None or number(float(result)) != shown:
        return step
    last = equation(lambda n: formula_with(n).steps[position].split(" = ")[-2], float(result))
    return " = ".join([*sides[:-1], last])


def _patch(element: TracedElement, slot: str) -> Patch:
    operand, rule = element.site.input(slot), element.rules[slot]
    patch = rule.patch(element.traced.stored(operand), element.position)
    if element.layer.values is not Values.REAL:
        return patch
    info = encoding_read(element.site, operand)
    if info.quantization_dim is None:
        real = decode(patch.values, info)
    else:
        scale, offset = (
            rule.patch(_along(each, info.quantization_dim, rule.source), element.position).values
            for each in (info.scale, info.offset)
        )
        real = (patch.values - offset) * scale
    return patch._replace(values=np.where(patch.inside, real, np.zeros((), real.dtype)))


def _along(values: Any, axis: int, shape: Index) -> Array:
    later = len(shape) - 1 - axis % len(shape)
    return np.broadcast_to(np.asarray(values, np.float32).reshape(-1, *[1] * later), shape)


def _formula(element: TracedElement, patches: dict[str, Patch], result: Any) -> Formula:
    """The layer's own formula; or else a copy of one element, a weighted sum, or a count."""
    if element.exact and (given := element.arithmetic(*map(patches.get, element.site.operands))):
        return given
    if not (element.exact and (count := sum(map(element.count, patches)))):
        return Formula(number(result))
    (slot, patch), *others = patches.items()
    if not others and patch.values.size == 1 and _look_alike(patch.value, result):
        return Formula(label(slot, next(element.indices(slot))))
    if not others and patch.weights is not None:
        return Formula(weighted_sum(patch.weights, patch.values))
    return Formula(f"{element.layer.title} of {counted(count, 'element')}")


def _look_alike(first: Any, second: Any) -> bool:
    return written(lambda: number(first) == number(second), PRECISIONS[0])


def _result(element: TracedElement) -> Any:
    """The element as the workload gave it, before any encoding."""
    if not (element.layer.values is Values.REAL and element.info.is_quantized):
        return element.value
    outputs = element.traced.kept("unencoded", partial(_unencoded, element.traced), by_data=True)
    return outputs[element.at.output].reshape(element.stored.shape)[element.index]


def _unencoded(traced: TracedLayer) -> tuple[Array, ...]:
    inputs: list[Any] = [x and traced.stored(x) for x in traced.site.operands.values()]
    for position, convert in Workload(traced.site).conversions.items():
        inputs[position] = convert(inputs[position])
    return results_of(traced.site, inputs)


def _decoding(element: TracedElement, slot: str) -> list[str]:
    if not encoding_read(element.site, element.site.input(slot)).is_quantized:
        return []
    count = element.count(slot)
    shown, rest = (count, "") if count <= MOST_STEPS else (1, f", and {count - 1:,} more")
    indices = islice(element.indices(slot), shown)
    return [step + rest for at in indices for step in element.read(slot, at).decoding()]
