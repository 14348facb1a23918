"""Hypothesis strategies for any layer. Most draws are small changes to a use known to be valid."""

import os
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from hypothesis import HealthCheck, settings, strategies as st

import armviz as av
from armviz.core.choice import Choice
from armviz.core.layer.fields import entries, with_entry
from armviz.core.registry import LAYERS
from armviz.core.samples.patterns import Sample, pattern
from armviz.core.tensors.dtypes import FLOATS, QUANTIZED
from tests.support.vectors import build, read_cases

BUILT_IN = {name: layer for name, layer in sorted(LAYERS.items()) if layer.is_built_in()}

DIALECTS = st.sampled_from(["ArmNN", "TFLite", "ONNX"])
SIZES = st.sampled_from([1, 2, 3, 4, 0, 6])
SHAPES = st.lists(SIZES, max_size=5).map(tuple)
TYPES = st.sampled_from(av.DataType)
WHOLE = st.integers(-2, 5) | st.sampled_from([1, 2, 0, -1, 3, 8, -7, 10**9, -(10**9), 2**63 - 1])
REAL = st.sampled_from([0.5, 0.0, 1.0, -1.5, 6.0, 1e-30, 1e300, float("inf"), float("nan")])


def scaled(examples):
    """ARMVIZ_FUZZ=50 makes 50 times as many."""
    return examples * int(os.environ.get("ARMVIZ_FUZZ", "1"))


def seeded(examples):
    """The same draws in every run."""
    return settings(
        max_examples=scaled(examples),
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@dataclass(frozen=True)
class Draft:
    """One layer with a tensor for each slot. Slots in `variable` get graph inputs."""

    layer: av.Layer
    tensors: dict
    variable: frozenset
    outputs: tuple = ()
    dialect: str = "ArmNN"
    stated: dict = field(default_factory=dict)
    """What the graph is told of a variable slot's shape, where that is not all of it."""

    @classmethod
    def of(cls, example):
        tensors, variable = {}, set()
        for slot, given in example.inputs.items():
            if isinstance(given, av.TensorInfo):
                variable.add(slot)
                given = av.Tensor(given, pattern(Sample.Ramp, given, 0))
            tensors[slot] = given if isinstance(given, av.Tensor) else av.Tensor.of(given)
        return cls(example.layer, tensors, frozenset(variable), tuple(example.outputs))

    def build(self):
        graph, sources = av.Graph(dialect=self.dialect), {}
        for slot, (info, array) in self.tensors.items():
            if slot in self.variable:
                stated = info.with_shape(self.stated.get(slot, info.shape))
                sources[slot] = graph.input(f"in_{slot}", array, stated)
            else:
                sources[slot] = graph.constant(f"in_{slot}", array, info)
        outputs = self.outputs[: self.layer.output_count()]
        graph.add(self.layer, name="layer", outputs=outputs, **sources)
        return graph

    def __repr__(self):
        inputs = {
            f"{slot}{'' if slot in self.variable else ' (constant)'}": (
                f"{info} {array.tolist() if array.size <= 8 else ''}".strip()
            )
            for slot, (info, array) in self.tensors.items()
        }
        return f"{self.dialect} {self.layer} {inputs} stated {self.stated} outputs {self.outputs}"

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


@cache
def _valid_cases():
    return [case for case in read_cases() if "outputs" in case]


@cache
def starting_points(name):
    """The layer's example, and about ten of the cases that Arm NN ran."""
    cases = [case for case in _valid_cases() if case["layer"] == name]
    return [Draft.of(BUILT_IN[name].example()), *map(_of_case, cases[:: len(cases) // 10 or 1])]


def _of_case(case):
    graph, _ = build(case)
    run, layer = graph.run(), graph["layer"]
    tensors = {slot: run.tensor(source) for slot, source in layer.inputs.items()}
    outputs = tuple(info.with_shape(None) if info.is_quantized else None for info in layer.outputs)
    return Draft(layer.descriptor, tensors, frozenset(tensors.keys() - layer.constants), outputs)


def _single_values(spec):
    if spec.name == "max_iterations":  # An endless loop takes as long as it is allowed to.
        return st.integers(-1, 50)
    if issubclass(spec.base, Choice):
        return st.sampled_from(spec.base)
    plain = {int: WHOLE, float: REAL, bool: st.booleans(), str: st.sampled_from(["", "a", "a,b"])}
    return plain.get(spec.base)


def field_values(spec, current):
    """Any value of a field's type, or the current one with one entry changed."""
    values = single = _single_values(spec)
    if single is None:
        return st.just(current)
    if spec.open_entries:
        values |= st.none()
    for depth in range(spec.depth):
        is_pair = spec.pairs and depth == 0
        values = st.tuples(values, values) if is_pair else st.lists(values, max_size=5)
    if spec.depth and current and (indices := [index for index, _ in entries(current)]):
        values = st.builds(with_entry, st.just(current), st.sampled_from(indices), single) | values
    return values | st.none() if spec.optional else values


@st.composite
def field_changes(draw, layer):
    if not layer.fields():
        return {}
    spec = draw(st.sampled_from(list(layer.fields().values())))
    return {spec.name: draw(field_values(spec, getattr(layer, spec.name)))}


@st.composite
def infos_near(draw, info):
    """An info of any type and shape, often of the given rank, with huge and unknown sizes."""
    sizes = SIZES | st.sampled_from([None, 10**9, 2**62])
    same_rank = st.tuples(*(st.just(size) | sizes for size in info.shape))
    shape = draw(same_rank | st.lists(sizes, max_size=7).map(tuple) | st.none())
    if draw(st.integers(0, 3)) < 3:
        return info.with_shape(shape)
    scale = draw(st.sampled_from([1.0, 0.25, 0.0, (0.5, 0.25)]))
    return av.TensorInfo(shape, draw(TYPES), scale, 0, draw(st.integers(-1, 4)))


def _tensor(values, shape, like):
    """The values repeated or cut to a shape, in a tensor's type or in a data type."""
    if isinstance(like, av.DataType):
        like = av.TensorInfo(None, like, 0.25 if like in QUANTIZED else 1.0)
    with np.errstate(all="ignore"):
        array = np.resize(values, shape)
        array = array if array.dtype.kind in "biu" else array.astype(float)  # Not all floats cast.
        array = array.astype(like.dtype.numpy)
    return av.Tensor(like.with_shape(array.shape), array)


def _with(draft, tensors):
    return replace(draft, tensors={**draft.tensors, **tensors})


def _change_field(draw, draft, slot):
    return replace(draft, layer=draft.layer.replace(**draw(field_changes(draft.layer))))


def _change_shape(draw, draft, slot):
    info, array = draft.tensors[slot]
    near = st.sampled_from([array.shape[1:], (1, *array.shape), (*array.shape, 2), ()])
    return _with(draft, {slot: _tensor(array, draw(near | SHAPES), info)})


def _change_a_size_everywhere(draw, draft, slot):
    old, new = draw(st.sampled_from(draft.tensors[slot].array.shape or [1])), draw(SIZES)
    resized = {
        name: _tensor(array, [new if size == old else size for size in array.shape], info)
        for name, (info, array) in draft.tensors.items()
    }
    return _with(draft, resized)


def _change_a_type_everywhere(draw, draft, slot):
    old, new, alone = draft.tensors[slot].info.dtype, draw(TYPES), draw(st.booleans())
    retyped = {
        name: _tensor(array, array.shape, new)
        for name, (info, array) in draft.tensors.items()
        if info.dtype is old and (name == slot or not alone)
    }
    outputs = draw(st.sampled_from([(), (retyped[slot].info.with_shape(None),) * 4]))
    return replace(_with(draft, retyped), outputs=outputs)


def _change_values(draw, draft, slot):
    info, array = draft.tensors[slot]
    values = draw(st.lists(REAL if info.dtype in FLOATS else WHOLE, min_size=1, max_size=4))
    return _with(draft, {slot: _tensor(values, array.shape, info)})


def _change_source(draw, draft, slot):
    return replace(draft, variable=draft.variable ^ {slot})


def _disconnect(draw, draft, slot):
    return replace(draft, tensors={k: v for k, v in draft.tensors.items() if k != slot})


def _connect(draw, draft, slot):
    count = len(draft.tensors)
    names = [f"{each.name}{count}" if each.many else each.name for each in draft.layer.slots]
    name, (info, array) = draw(st.sampled_from(names)), draft.tensors[slot]
    shape = draw(st.sampled_from([array.shape, array.shape[-1:], array.shape[:1]]))
    return _with(draft, {name: _tensor(array, shape, info)})


def _feed_a_field(draw, draft, slot):
    numeric = [name for name, spec in draft.layer.fields().items() if spec.base in (int, float)]
    if not (names := [*numeric, *draft.layer.extra_feeds]):
        return draft
    name = draw(st.sampled_from(names))
    current = [entry or 0 for _, entry in entries(getattr(draft.layer, name, None))]
    values = np.array(draw(st.just(current) | st.lists(WHOLE, max_size=4)), float)
    shape = draw(st.sampled_from([values.shape, (), (len(values) // 2, 2)]))
    dtype = draw(st.sampled_from([av.DataType.Signed32, av.DataType.Float32]))
    fed = _with(draft, {name: _tensor(values, shape, dtype)})
    return _change_source(draw, fed, name) if draw(st.booleans()) else fed


_CHANGES = st.sampled_from(
    [
        *[_change_field] * 5,
        *[_change_a_size_everywhere, _change_a_type_everywhere, _change_shape] * 2,
        *[_change_values, _change_source, _disconnect, _connect, _feed_a_field],
    ]
)


@st.composite
def drafts(draw, name):
    draft = replace(draw(st.sampled_from(starting_points(name))), dialect=draw(DIALECTS))
    for change in draw(st.lists(_CHANGES, min_size=1, max_size=6)):
        if draft.tensors:
            draft = change(draw, draft, draw(st.sampled_from(list(draft.tensors))))
        else:
            draft = _change_field(draw, draft, None)
    return draft


@st.composite
def with_unknowns(draw, draft):
    """The same data, with some sizes, ranks and values kept from inference."""
    stated = {}
    slots = st.lists(st.sampled_from(list(draft.tensors)), min_size=1, max_size=3)
    for slot in draw(slots) if draft.tensors else ():
        shape, hidden = draft.tensors[slot].array.shape, draw(st.integers(-8, 31))
        sizes = tuple(None if hidden >> axis & 1 else size for axis, size in enumerate(shape))
        stated[slot] = None if hidden < -1 else sizes
    return replace(draft, variable=draft.variable | set(stated), stated=stated)
