"""Exercises that are solved by editing a graph: reach a shape, or repair it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.boundary import Input
from armviz.core.diagnostics import Diagnostic
from armviz.core.dtypes import Array
from armviz.core.errors import NotFoundError, RunError, UsageError
from armviz.core.execution import Run
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import ShapeLike, as_shape, format_shape, is_known
from armviz.core.tensor import Tensor
from armviz.core.text import suggestion
from armviz.exercises.rules import SAMPLE_FIELDS, Addable, Editable, Rules, handle_in, snapshot_of
from armviz.exercises.wording import Prompt, Verdict, axes_named, recipe, what_is_off
from armviz.graph import Graph, Ref

if TYPE_CHECKING:
    from armviz.exercises.live import LiveExercise

Goal: TypeAlias = Callable[[Network], Iterator[str]]
"""Gives a sentence for each way in which a valid graph falls short."""

_TOLERANCE = 1e-4
"""As a share of the largest expected value."""


class Editing:
    """The learner edits `graph`, a copy of the teacher's, in code or in `explore()`."""

    def __init__(
        self, start: Network, rules: Rules, goal: Goal, task: str, focus: str | None
    ) -> None:
        self._start, self._rules, self._goal = start, rules, goal
        self._focus = rules.first_editable or focus
        self.graph = Graph.of(start.clone())
        self.prompt = Prompt(f"{task} {rules}", recipe(start, (node.name for node in start)))
        if self.check():
            raise UsageError("The graph already solves this exercise, so there is nothing to do.")

    def check(self) -> Verdict:
        """Judge `graph` as it stands."""
        network = self.graph.snapshot()
        if breach := next(self._rules.breaches(network), None):
            return Verdict(False, f"That does not count. {breach}")
        if errors := [found for found in network.diagnostics() if found.is_error]:
            more = f" That is one of {len(errors)} faults." if len(errors) > 1 else ""
            return Verdict(False, f"Not yet: {_whereabouts(network, errors[0])}.{more}")
        if shortfall := next(self._goal(network), None):
            return Verdict(False, f"Not yet: {shortfall}.")
        return Verdict(True, "Solved.")

    def reset(self) -> None:
        """Start again."""
        self.graph.restore(self._start)

    def explore(self, *, height: int = 720) -> "LiveExercise":
        """An explorer on `graph`, under the task and a verdict that follows each edit."""
        from armviz.exercises.live import LiveExercise

        # With nothing selected, an explorer opens at the first error.
        is_apt = self._focus in self.graph and self.graph.validate().ok
        return LiveExercise(self, self._focus if is_apt else None, height)

    def __repr__(self) -> str:
        return repr(self.prompt)

    def _repr_html_(self) -> str:
        return self.prompt._repr_html_()


def reach_shape(
    graph: Graph,
    layer: Ref,
    shape: ShapeLike,
    *,
    edit: Editable = None,
    add: Addable = False,
    task: str | None = None,
) -> Editing:
    """Ask for edits after which a layer gives this shape, in a graph with no fault.

    `edit` limits what may change: `"pad"`, `["pad", "resize"]` or `{"pad": ["pad_list"]}`.
    `add` allows new layers: any if True, or those in a list such as `[L.Transpose]`.
    """
    start, wanted = snapshot_of(graph), as_shape(shape)
    handle = handle_in(start, layer)
    if not is_known(wanted):
        raise UsageError(f"The shape to reach needs every size, but is {format_shape(wanted)}.")
    task = task or f"Make `{handle}` give {format_shape(wanted)}."
    goal = partial(_missed_shape, handle, wanted)
    return Editing(start, Rules(start, edit, add), goal, task, handle.layer)


def repair(
    graph: Graph,
    *,
    expect: Mapping[str, ArrayLike] | None = None,
    edit: Editable = None,
    add: Addable = True,
    task: str | None = None,
) -> Editing:
    """Ask for edits that leave no fault. `edit` and `add` are as in `reach_shape`.

    `expect` gives, by name, the real values that outputs must have on the graph's sample data.
    With it, the graph to repair may be valid, and only compute the wrong thing.
    """
    start = snapshot_of(graph)
    if not isinstance(expect, Mapping | None):
        raise UsageError('expect takes values by the name of an output, as in {"y": array}.')
    expected = {name: Tensor.of(values).array for name, values in (expect or {}).items()}
    if unknown := next((name for name in expected if name not in start.outputs), None):
        raise NotFoundError(f"There is no output {unknown!r}. {suggestion(unknown, start.outputs)}")
    task = task or f"Repair the graph{', so that its values are right' if expected else ''}."
    goal = partial(_missed_values, start, expected)
    return Editing(start, Rules(start, edit, add), goal, task, None)


def _whereabouts(network: Network, error: Diagnostic) -> str:
    """Where a fault is. Its own message would give the sizes that are needed."""
    text = f"`{error.layer}` has a fault"
    sources = network[error.layer].inputs
    axes: dict[Handle, list[int]] = {}
    for slot, axis in error.clashes:
        if axis is not None and (source := sources.get(slot)):
            axes.setdefault(source, []).append(axis)
    places = [
        f"{axes_named(network, source, found)} of `{source}`" for source, found in axes.items()
    ]
    if places:
        return f"{text}. Look at {', and '.join(places)}"
    return f"{text}. {error.code.meaning.rstrip('.')}"


def _missed_shape(handle: Handle, wanted: tuple[int, ...], network: Network) -> Iterator[str]:
    if handle.index >= len(network.site(handle.layer).facts):
        yield f"`{handle.layer}` has no output {handle.index}"
    elif (shape := network.info(handle).shape) is None:
        yield f"the shape of `{handle}` is not known"
    elif off := what_is_off(network, handle, shape, wanted):
        yield f"`{handle}` gives {format_shape(shape)}, which {off}"


def _missed_values(
    start: Network, expected: Mapping[str, Array], network: Network
) -> Iterator[str]:
    run = Run(_with_samples_of(start, network), improvise=True)
    for name, right in expected.items():
        handle = network.outputs[name]
        try:
            given = run.real(handle)
        except RunError as error:
            yield str(error).rstrip(".")
            continue
        if off := what_is_off(network, handle, given.shape, right.shape):
            yield f"`{name}` gives {format_shape(given.shape)}, which {off}"
        elif len(wrong := _wrong_places(given.astype(float), right.astype(float))):
            share, first = f"{len(wrong)} of {right.size} values", wrong[0].tolist()
            yield f"the graph is valid, but `{name}` is wrong in {share}, first at {first}"


def _wrong_places(given: Array, right: Array) -> Array:
    slack = _TOLERANCE * np.abs(right[np.isfinite(right)]).max(initial=0)
    return np.argwhere(~np.isclose(given, right, 0, slack, equal_nan=True))


def _with_samples_of(start: Network, network: Network) -> Network:
    """The learner's network on the teacher's data, since the learner may be looking at other."""
    restored = network.clone()
    for node in start:
        if isinstance(node.layer, Input):
            samples = {field: getattr(node.layer, field) for field in SAMPLE_FIELDS}
            own = restored[node.name]
            restored.update(replace(own, layer=own.layer.replace(**samples), data=node.data))
    return restored
