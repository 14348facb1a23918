"""Any layer with formulas for some of its sizes, to compare with the same layer on numbers."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

import armviz as av
from armviz.core.layer.fields import entries
from tests.support.drafts import DIALECTS, Draft, drafts, starting_points

MOST_ENTRIES = 8
"""A longer list of integers is data, and not a list of sizes."""


@dataclass(frozen=True)
class NamedDraft:
    """Formulas are Python text, so that Python itself can work them out."""

    draft: Draft
    shapes: dict
    """By slot, a number or a formula for each axis."""
    lists: dict
    """By slot, the same for each entry of a tensor that is computed from an input's shape."""
    sizes: dict
    """The values of the names at which this is `draft` again."""

    @property
    def names_only_sizes(self):
        """False if a formula stands for what decides a rank: a list's length, say, or an axis."""
        layer = self.draft.layer
        data = {slot.name for slot in layer.slots if slot.data}
        sized = {name for name, spec in layer.fields().items() if spec.takes_formulas}
        lengths = [slot for slot in self.shapes if slot.rstrip("0123456789") not in data]
        others = [slot for slot in self.lists if slot in {*layer.fields(), "axes"} - sized]
        fed = self.shapes.keys() & {*layer.fields(), *layer.extra_feeds}
        return not (others or fed or any(_holds_sizes(self.draft, slot) for slot in lengths))

    def build(self, sizes=None):
        """With `sizes`, a graph that has numbers only."""

        def dims(formulas):
            return [each if sizes is None else eval(str(each), {}, sizes) for each in formulas]

        draft = self.draft
        graph, sources = av.Graph(dialect=draft.dialect), {}
        for slot, (info, array) in draft.tensors.items():
            name = f"in_{slot}"
            if slot in self.lists:
                sources[slot] = _computed_list(graph, name, dims(self.lists[slot]), info)
            elif slot in self.shapes or slot in draft.variable:
                shape = av.TensorInfo(dims(self.shapes.get(slot, array.shape))).dims
                sources[slot] = graph.input(name, info.with_shape(shape))
            else:
                sources[slot] = graph.constant(name, array, info)
        outputs = draft.outputs[: draft.layer.output_count()]
        graph.add(draft.layer, name="layer", outputs=outputs, **sources)
        return graph


def _computed_list(graph, name, values, info):
    """A shape, plus a constant for the entries that are numbers and so may be negative."""
    offsets = [0 if isinstance(each, str) else each - 1 for each in values]
    x = graph.input(name, av.TensorInfo([each if isinstance(each, str) else 1 for each in values]))
    shape = graph.add(av.layers.Shape(), x, outputs=[av.TensorInfo(None, info.dtype)])
    added = graph.add(av.layers.Addition(), shape, np.array(offsets, info.dtype.numpy))
    return graph.add(av.layers.Reshape(target_shape=info.shape), added)


def _with_sizes_fed(draft):
    """Each field that holds sizes gets them from a tensor."""
    tensors = dict(draft.tensors)
    for name, spec in draft.layer.fields().items():
        value = getattr(draft.layer, name)
        numbers = [number for _, number in entries(value)]
        fits = all(isinstance(number, int) and abs(number) < 2**31 for number in numbers)
        if spec.takes_formulas and numbers and fits and draft.tensors:
            tensors[name] = av.Tensor.of(np.array(value, np.int32))
    return replace(draft, tensors=tensors)


def _holds_sizes(draft, slot):
    info, array = draft.tensors[slot]
    is_list = info.dtype in (av.DataType.Signed32, av.DataType.Signed64) and not info.is_quantized
    return is_list and 0 < array.size <= MOST_ENTRIES and np.abs(array.astype(float)).max() < 2**20


@st.composite
def named_drafts(draw, name):
    starts = st.sampled_from(starting_points(name))
    draft = draw(st.builds(replace, starts, dialect=DIALECTS) | drafts(name))
    if draw(st.booleans()):
        draft = _with_sizes_fed(draft)
    random, sizes = draw(st.randoms(use_true_random=True)), {}
    share = random.choice([0.3, 0.7, 1.0])

    def name_for(size):
        """Equal sizes often have one name, as they would in a model."""
        name = f"n{size}{random.choice('aab')}"
        sizes[name] = size
        return name

    def formula(size):
        if size < 1 or random.random() > share:
            return size
        match random.randrange(8):
            case 0 if size % 2 == 0:
                return f"2*{name_for(size // 2)}"
            case 1 if size > 1:
                return f"{name_for(size - 1)} + {name_for(1)}"
            case 2:
                return f"({name_for(2 * size)} + 1) // 2"
            case 3:
                return f"{name_for(size + 1)} - 1"
        return name_for(size)

    shapes, lists = {}, {}
    for slot, (_, array) in draft.tensors.items():
        if slot not in draft.variable and _holds_sizes(draft, slot):
            lists[slot] = [*map(formula, array.ravel().tolist())]
        elif slot in draft.variable or random.random() < 0.3:
            shapes[slot] = [*map(formula, array.shape)]
    return NamedDraft(draft, shapes, lists, sizes)


def settings_near(sizes, random, count):
    """These sizes, and others that differ in one name, in names of one size, or in all."""
    yield sizes
    for _ in range(count if sizes else 0):
        picked = random.choice(list(sizes))
        alike = [name for name in sizes if sizes[name] == sizes[picked]]
        new = random.choice([1, 2 * sizes[picked], sizes[picked] + 1, random.randint(1, 12)])
        if random.random() < 0.2:
            yield {name: random.randint(1, 6) for name in sizes}
        else:
            yield sizes | dict.fromkeys(random.choice([[picked], alike]), new)


def assert_agrees_with_numbers(build, settings, *, in_full=True):
    """`build(None)` gives a graph with names, and `build(sizes)` the same one with numbers.

    `in_full`: the formulas must also tell all that the numbers do about the layer named "layer".
    """
    graph = build(None)
    report, conditions = graph.validate(), graph.conditions()
    assert av.Code.LAYER_BUG not in [found.code for found in report]
    for sizes in settings:
        fixed = build(sizes)
        truth = fixed.validate()
        accepts = report.ok and all(each.holds(sizes) for each in conditions)
        if not truth.ok:
            assert not accepts or "layer" in report.unchecked, (sizes, truth.errors, conditions)
            continue
        assert accepts, (sizes, report.errors, conditions)
        assert not in_full or report.unchecked.keys() <= truth.unchecked.keys()
        for info, real in zip(graph["layer"].outputs, fixed["layer"].outputs, strict=True):
            if real.shape is None or (info.dims is None and not in_full):
                continue
            found = [n.evaluate(sizes) if isinstance(n, av.Dim) else n for n in info.dims]
            for size, wanted in zip(found, real.shape, strict=True):
                is_excused = wanted is None or (size is None and not in_full)
                assert size == wanted or is_excused, (sizes, info, real)
