"""How one output element comes about: what it reads, and the arithmetic in real numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from armviz.analysis.tracing.coding import decode_step, encode_step, real_at
from armviz.analysis.tracing.layers import Traced, shape_of
from armviz.analysis.tracing.masks import checked_index, reshaped, subscripted
from armviz.analysis.tracing.moved import Moved
from armviz.analysis.tracing.separable import Separable
from armviz.core.dtypes import Array
from armviz.core.encoding import decode
from armviz.core.execution import Run
from armviz.core.formulas import number, weighted_sum
from armviz.core.layer import Values
from armviz.core.node import Handle
from armviz.core.reading import Element, Formula, Index, Patch
from armviz.core.text import counted
from armviz.core.workload import Workload, encoding_read

MOST_READS = 256
_MOST_DECODED = 4
"""An input with more elements read than this shows the decoding of only its first."""


@dataclass(frozen=True, slots=True)
class Read:
    """An input element that is read. An index outside the tensor stands for a window's padding."""

    slot: str
    index: Index
    weight: float | None = None


@dataclass(frozen=True, repr=False)
class Working:
    """One output element, explained."""

    text: str
    """`out[0,3] = 0.25·3 + 0.75·7 = 6`."""
    steps: list[str]
    """Further short lines, such as the decoding and encoding of quantized values."""
    exact: bool
    """False if the masks are only a bound."""
    masks: dict[str, Array]
    """By slot, the elements that are read."""
    reads: list[Read]
    """Those elements with their weights. A long list keeps only the start of its longest axes."""
    point: tuple[float, ...] | None
    """Where on the first input the layer takes its sample, if it samples."""

    def __repr__(self) -> str:
        return "\n  ".join([self.text, *self.steps])


def working(run: Run, handle: str | Handle, index: Any) -> Working:
    """Explain one element of a layer's output."""
    handle = run._handle(handle)
    index = checked_index(index, shape_of(run, handle), handle)
    return _Explanation(Traced(run, handle.layer), handle, index).working()


class _Explanation:
    def __init__(self, traced: Traced, handle: Handle, index: Index) -> None:
        self.traced, self.site, self.layer = traced, traced.site, traced.layer
        self.index, self.name = index, subscripted("out", index)
        self.info, self.stored = traced.run.tensor(handle)
        position = reshaped(index, self.stored.shape, traced.output_shape(handle.index))
        self.element, self.links = Element(handle.index, position), traced.links(handle.index)
        self.exact = all(link.exact for link in self.links.values())
        self.rules = {
            slot: link
            for slot, link in self.links.items()
            if isinstance(link, Separable) and link.exact and slot in self.site.operands
        }

    def working(self) -> Working:
        position = self.element.position
        text, steps, reads = self._copy() if self.layer.moves_data() else self._computation()
        masks = {
            slot: link.read_by(position)
            if (link := self.links.get(slot))
            else np.zeros(x.known_shape, bool)
            for slot, x in self.traced.operands.items()
        }
        if not self.exact:
            steps.append(f"{self.layer.kind} has no exact rule: the elements shown are a bound.")
        point = next((rule.point(position) for rule in self.rules.values()), None)
        return Working(f"{self.name} = {text}", steps, self.exact, masks, reads, point)

    def _label(self, slot: str, index: Index) -> str:
        return subscripted("in" if slot == "input" else slot, index)

    # A layer that moves data

    def _copy(self) -> tuple[str, list[str], list[Read]]:
        value = number(real_at(self.stored, self.info, self.index))
        pickers = self._reads({})
        for slot, link in self.links.items():
            origin = link.origin(self.element.position) if isinstance(link, Moved) else None
            if origin is not None:
                text = self._copy_text(value, slot, origin)
                return text, self._copy_steps(slot, origin), [Read(slot, origin), *pickers]
        reason = self.layer.arithmetic(self.site, self.element) or Formula("padding")
        return f"{value}: {reason.text}", self._decoded_output(), pickers

    def _copy_text(self, value: str, slot: str, origin: Index) -> str:
        label, slots = self._label(slot, origin), [x.slot for x in self.site.data_inputs]
        if border := self.layer.margins(self.site):
            spans = zip(self.element.position, self.traced.interior(), strict=True)
            if not all((span.start or 0) <= at < span.stop for at, span in spans):
                return f"{value}: padding, {border.verb} {label}"
        if self.layer.slots[-1].many:
            which = f"input {slots.index(slot) + 1} of {len(slots)}"
            return f"{subscripted('in', origin)} = {value}, from {which}"
        return f"{label} = {value}"

    def _copy_steps(self, slot: str, origin: Index) -> list[str]:
        operand = self.site.input(slot)
        info, stored = encoding_read(self.site, operand), self.traced.stored(operand)
        is_copy = self.layer.values is Values.COPIED and stored[origin] == self.stored[self.index]
        if is_copy or info.same_encoding(self.info) or not info.is_quantized:
            return self._decoded_output()
        decoding = decode_step(self._label(slot, origin), stored, info, origin)
        return [decoding, *self._encoding(real_at(stored, info, origin))]

    def _decoded_output(self) -> list[str]:
        if not self.info.is_quantized:
            return []
        return [decode_step(self.name, self.stored, self.info, self.index)]

    # A layer that computes

    def _computation(self) -> tuple[str, list[str], list[Read]]:
        patches = {slot: self._patch(slot) for slot in self.rules}
        formula, result = self._formula(patches) if self.exact else None, self._result()
        texts, steps = [number(result)], []
        weights: dict[str, Any] = {slot: patch.weights for slot, patch in patches.items()}
        if formula is not None:
            texts, steps = [formula.text, *texts], [*formula.steps]
            weights.update(formula.weights)
        if self.layer.values is Values.REAL:
            decoding = [step for each in patches.items() for step in self._decoding(*each)]
            steps = [*decoding, *steps, *self._encoding(result)]
        return " = ".join(dict.fromkeys(texts)), steps, self._reads(weights)

    def _patch(self, slot: str) -> Patch:
        operand, rule, position = self.site.input(slot), self.rules[slot], self.element.position
        patch = rule.patch(self.traced.stored(operand), position)
        if self.layer.values is not Values.REAL:
            return patch
        info = encoding_read(self.site, operand)
        if info.quantization_dim is None:
            real = decode(patch.values, info)
        else:
            scale, offset = (
                rule.patch(_along(each, info.quantization_dim, rule.source), position).values
                for each in (info.scale, info.offset)
            )
            real = (patch.values - offset) * scale
        return patch._replace(values=np.where(patch.inside, real, np.zeros((), real.dtype)))

    @np.errstate(all="ignore")
    def _formula(self, patches: dict[str, Patch]) -> Formula | None:
        """The layer's own words; else what its fixed weights, or its only element, make plain."""
        given = self.layer.arithmetic(
            self.site, self.element, *map(patches.get, self.site.operands)
        )
        if given is not None or not patches:
            return given
        (slot, patch), *others = patches.items()
        if not others and patch.values.size == 1 and self._only_converts(patch):
            return Formula(self._label(slot, next(self._elements(slot))))
        if not others and patch.weights is not None:
            return Formula(weighted_sum(patch.weights, patch.values)) if patch.values.size else None
        count = sum(int(patch.inside.sum()) for patch in patches.values())
        return Formula(f"{self.layer.title} of {counted(count, 'element')}")

    def _only_converts(self, patch: Patch) -> bool:
        return number(patch.value) == number(self._result())

    def _result(self) -> Any:
        """The element as the workload gave it, before any encoding."""
        if not (self.layer.values is Values.REAL and self.info.is_quantized):
            return self.stored[self.index]
        outputs = self.traced.kept("unencoded", self._unencoded, by_data=True)
        return outputs[self.element.output].reshape(self.stored.shape)[self.index]

    @np.errstate(all="ignore")
    def _unencoded(self) -> tuple[Array, ...]:
        inputs: list[Any] = [x and self.traced.stored(x) for x in self.site.operands.values()]
        for position, convert in Workload(self.site).conversions.items():
            inputs[position] = convert(inputs[position])
        result = self.layer.compute(self.site, *inputs)
        return tuple(map(np.asarray, result if isinstance(result, list | tuple) else [result]))

    def _decoding(self, slot: str, patch: Patch) -> list[str]:
        operand, count = self.site.input(slot), int(patch.inside.sum())
        info, stored = encoding_read(self.site, operand), self.traced.stored(operand)
        if not info.is_quantized:
            return []
        shown = islice(self._elements(slot), 1 if count > _MOST_DECODED else count)
        rest = f", and {count - 1:,} more" if count > _MOST_DECODED else ""
        return [decode_step(self._label(slot, at), stored, info, at) + rest for at in shown]

    def _encoding(self, real: Any) -> list[str]:
        if not self.info.is_quantized:
            return []
        return [encode_step(real, self.stored, self.info, self.index)]

    # The elements read

    def _elements(self, slot: str) -> Iterator[Index]:
        """The indices read in one input, without the padding."""
        rule = self.rules[slot]
        pairs = zip(rule.axes, rule.positions(self.element.position), strict=True)
        for index in product(*(each[axis.holds(each)].tolist() for axis, each in pairs)):
            yield reshaped(index, rule.view, rule.source)

    def _reads(self, weights: dict[str, Any]) -> list[Read]:
        reads: list[Read] = []
        for slot, rule in self.rules.items():
            positions = rule.positions(self.element.position)
            shape = [*map(len, positions)]
            room = MOST_READS - len(reads)
            shown = _trimmed(shape, room if slot == [*self.rules][-1] else room // 2)
            corner = tuple(map(slice, shown))
            factors = np.ravel(np.broadcast_to(np.asarray(weights.get(slot)), shape)[corner])
            indices = product(
                *(each[n].tolist() for each, n in zip(positions, corner, strict=True))
            )
            reads += [
                Read(slot, reshaped(index, rule.view, rule.source), None if w is None else float(w))
                for index, w in zip(indices, factors.tolist(), strict=True)
            ]
        return reads


def _trimmed(shape: list[int], most: int) -> list[int]:
    """Cut the longest axes first, so that a window keeps all its taps and loses only channels."""
    shape = [min(size, max(most, 1)) for size in shape]
    while math.prod(shape) > max(most, 1):
        shape[shape.index(max(shape))] -= 1
    return shape


def _along(values: Any, axis: int, shape: Index) -> Array:
    later = len(shape) - 1 - axis % len(shape)
    return np.broadcast_to(np.asarray(values, np.float32).reshape(-1, *[1] * later), shape)
