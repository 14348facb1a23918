"""Tracing, checked against the workloads: every example, Arm NN's vectors and awkward settings."""

import re
import zlib
from collections import defaultdict

import numpy as np
import pytest

from armviz.analysis.tracing import reached, trace, working
from armviz.analysis.tracing.layers import TracedLayer
from armviz.core import formulas
from armviz.core.execution.run import Run
from armviz.core.inference.workload import run_workload
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Values
from armviz.core.registry import LAYERS
from armviz.core.tensors.quantization import decode
from armviz.examples import playground
from tests.analysis.tracing.calculator import calculate, false_equations
from tests.analysis.tracing.cases import AWKWARD, NO_WORKLOAD, graph_of, is_bound, is_linear
from tests.support import vectors

VECTORS_A_LAYER = 20
ELEMENTS = 4


def vector_cases():
    by_layer = defaultdict(list)
    for case in vectors.read_cases():
        if case.get("outputs") and "data" in case["outputs"][0]:
            by_layer[case["layer"]].append(case)
    for cases in by_layer.values():
        yield from cases[:: -(-len(cases) // VECTORS_A_LAYER)]


def subjects():
    for name, layer in LAYERS.items():
        if layer.is_built_in() and layer.slots and name not in NO_WORKLOAD:
            yield pytest.param(lambda layer=layer: playground(layer), id=name)
    for number, case in enumerate(AWKWARD):
        yield pytest.param(lambda case=case: graph_of(*case), id=f"{case[0].kind}-{number}")
    for case in vector_cases():
        yield pytest.param(lambda case=case: vectors.build(case)[0], id=case["id"])


def some_indices(shape, rng):
    """The first and last elements, where borders are, and random ones."""
    size = int(np.prod(shape))
    flat = {0, size - 1, *rng.integers(size, size=ELEMENTS).tolist()} if size else ()
    return [tuple(map(int, np.unravel_index(each, shape))) for each in sorted(flat)]


def scrambled(array, rng, *, is_index):
    """Other values that are still valid: indices in range, and no new zero to divide by."""
    if is_index and array.dtype.kind == "i":
        return np.zeros_like(array)
    shuffled = rng.permutation(array.flatten()).reshape(array.shape)
    if array.dtype.kind != "f":
        return shuffled
    return (shuffled * rng.uniform(0.5, 1.5, array.shape) + 0.25).astype(array.dtype)


class Subject:
    def __init__(self, graph, seed):
        self.run, self.rng = Run(graph.snapshot()), np.random.default_rng(seed)
        self.name = [*self.run.network][-1].name
        self.site = self.run.network.site(self.name)
        self.stored = {x.slot: self.run[x.source] for x in self.site.inputs}

    def elements(self):
        for output in range(len(self.site.facts)):
            handle = Handle(self.name, output)
            for index in some_indices(self.run[handle].shape, self.rng):
                yield handle, index, working(self.run, handle, index)

    def check_nothing_else_counts(self, handle, index, shown):
        changed = {
            slot: np.where(shown.masks[slot], x, scrambled(x, self.rng, is_index=slot == "indices"))
            for slot, x in self.stored.items()
        }
        if self.site.provisional:  # Other values would give another shape.
            return
        again = run_workload(self.site, changed)[handle.index][index]
        np.testing.assert_allclose(
            np.float64(again), np.float64(self.run[handle][index]), rtol=1e-5, atol=1e-6
        )

    def check_directions_agree(self, handle, index, shown):
        back = trace(self.run, handle, index)
        for operand in self.site.inputs:
            mask = shown.masks[operand.slot]
            np.testing.assert_array_equal(back[operand.source], mask)
            read = [tuple(each) for each in np.argwhere(mask)[-2:].tolist()]
            for source in (*read, *some_indices(mask.shape, self.rng)[:3]):
                forward = reached(self.run, self.name, operand.slot, source)[handle.index]
                assert forward[index] == mask[source]
        for read in shown.reads:
            mask = shown.masks[read.slot]
            assert not self.is_inside(read) or mask[read.index]

    def is_inside(self, read):
        shape = self.stored[read.slot].shape
        return all(0 <= at < size for at, size in zip(read.index, shape, strict=True))

    def check_weights_reproduce(self, handle, index, shown):
        listed = sum(map(self.is_inside, shown.reads))
        if listed < sum(mask.sum() for mask in shown.masks.values()):
            return
        real = {x.slot: decode(self.stored[x.slot], x.info) for x in self.site.inputs}
        weighted = [r for r in shown.reads if r.weight is not None and self.is_inside(r)]
        terms = [r.weight * float(real[r.slot][r.index]) for r in weighted]
        unweighted_bias = [r for r in shown.reads if r.slot == "bias" and r.weight is None]
        terms += [float(real["bias"][r.index]) for r in unweighted_bias]
        info, actual = self.run.network.info(handle), float(self.run.real(handle)[index])
        total, step = sum(terms), 2e-3 * sum(map(abs, terms)) if info.dtype == "Float16" else 0
        if info.is_quantized:
            limits = np.iinfo(info.dtype.numpy)
            ends = decode(np.array([limits.min, limits.max], info.dtype.numpy), info)
            total, step = np.clip(total, *ends), info.scale / 2
        elif info.dtype.numpy.kind in "iu":
            step = 1
        assert abs(total - actual) <= step + 1e-5 * (1 + sum(map(abs, terms))), shown

    def check_the_text_works_out(self, handle, shown):
        """Only rounding may part a formula from the layer's result, unless integers truncate."""
        assert not [each for line in (shown.text, *shown.steps) for each in false_equations(line)]
        info = self.run.network.info(handle)
        if info.dtype == "Boolean" and (value := calculate(shown.text.split(" = ")[1])) is not None:
            assert value == calculate(shown.text.split(" = ")[-1]), shown
        differing = re.search(r"= (\S+), but in (\w*Float\d+) the layer gives ([^,]+)", shown.text)
        if differing and np.isfinite(result := calculate(differing[3])):
            own, last_digit = calculate(differing[1]), 0.0101 * abs(result)
            assert own == pytest.approx(result, abs=max(last_digit, 1e-6)), shown

    def check_whole_masks(self):
        """Many elements at once read what they read one by one."""
        traced = TracedLayer(self.run, self.name)
        shape = traced.output_shape(0)
        mask = np.zeros(shape, bool)
        indices = some_indices(shape, self.rng)
        for index in indices:
            mask[index] = True
        for link in traced.links(0).values() if indices else ():
            one_by_one = np.any([link.read_by(index) for index in indices], axis=0)
            np.testing.assert_array_equal(link.backward(mask), one_by_one)


@pytest.mark.parametrize("build", [*subjects()])
def test_tracing_agrees_with_the_workload(build, request, monkeypatch):
    monkeypatch.setattr(formulas, "_MOST", 200)
    subject = Subject(build(), zlib.crc32(request.node.name.encode()))
    layer = subject.site.layer
    for handle, index, shown in subject.elements():
        assert shown.exact or is_bound(layer, handle.index)
        assert shown.exact == all("bound" not in step for step in shown.steps)
        subject.check_nothing_else_counts(handle, index, shown)
        subject.check_directions_agree(handle, index, shown)
        subject.check_the_text_works_out(handle, shown)
        if is_linear(layer, handle.index) and layer.values is Values.REAL:
            subject.check_weights_reproduce(handle, index, shown)
    subject.check_whole_masks()
