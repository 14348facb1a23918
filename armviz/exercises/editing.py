"""Exercises that are solved by editing a graph: reach a shape, or repair it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import ShapeLike, as_shape, format_shape, is_known
from armviz.exercises.goals import Goal, Requirements, required, shape_goal, values_goal
from armviz.exercises.rules import Addable, Editable, Rules, handle_in, snapshot_of
from armviz.exercises.wording import Prompt, Verdict, axes_named, recipe
from armviz.graph import Graph, Ref

if TYPE_CHECKING:
    from armviz.exercises.live import LiveExercise


class Editing:
    """The learner edits `graph`, a copy of the teacher's, in code or in `explore()`."""

    def __init__(
        self, start: Network, rules: Rules, goals: Sequence[Goal], task: str, focus: str | None
    ) -> None:
        self._start, self._rules, self._goals = start, rules, goals
        self._focus = rules.first_editable or focus
        self.graph = Graph.of(start.clone())
        self.prompt = Prompt(f"{task} {rules}", recipe(start, (node.name for node in start)))
        if self.check():
            raise UsageError("The graph already solves this exercise, so there is nothing to do.")

    def check(self, *answer: object) -> Verdict:
        """Judge `graph` as it stands."""
        if answer:
            advice = "This exercise takes no answer. Edit its `graph`, then `check()`."
            return Verdict(False, advice)
        network = self.graph.snapshot()
        if breach := next(self._rules.breaches(network), None):
            return Verdict(False, f"That does not count. {breach}")
        if errors := network.errors():
            more = f" That is one of {len(errors)} faults." if len(errors) > 1 else ""
            return Verdict(False, f"Not yet: {_whereabouts(network, errors[0])}.{more}")
        if shortfall := next((miss for goal in self._goals for miss in goal(network)), None):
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
    require: Requirements | None = None,
    edit: Editable = None,
    add: Addable = False,
    task: str | None = None,
) -> Editing:
    """Ask for edits after which a layer gives this shape, in a graph with no fault.

    `edit` limits what may change: `"pad"`, `["pad", "resize"]` or `{"pad": ["pad_list"]}`.
    `add` allows new layers: any if True, or those in a list such as `[L.Transpose]`.
    `require` adds tests of the learner's graph: `{"the border must mirror": function}`.
    """
    start, wanted = snapshot_of(graph), as_shape(shape)
    handle = handle_in(start, layer)
    if not is_known(wanted):
        raise UsageError(f"The shape to reach needs every size, but is {format_shape(wanted)}.")
    task = task or f"Make `{handle}` give {format_shape(wanted)}."
    goals = shape_goal(handle, wanted), required(require)
    return Editing(start, Rules(start, edit, add), goals, task, handle.layer)


def repair(
    graph: Graph,
    *,
    expect: Mapping[str, ArrayLike] | None = None,
    require: Requirements | None = None,
    edit: Editable = None,
    add: Addable = True,
    task: str | None = None,
) -> Editing:
    """Ask for edits that leave no fault. `require`, `edit` and `add` are as in `reach_shape`.

    `expect` gives, by name, the real values that outputs or layers must have on the graph's sample
    data. Without it, any valid graph passes. With it, the graph may be valid from the start.
    """
    start = snapshot_of(graph)
    goals = values_goal(start, expect), required(require)
    task = task or f"Repair the graph{', so that its values are right' if expect else ''}."
    return Editing(start, Rules(start, edit, add), goals, task, None)


def _whereabouts(network: Network, error: Diagnostic) -> str:
    """Where a fault is. Its own message would give the sizes that are needed."""
    text = f"`{short_name(network, error.layer)}` has a fault"
    sources = network[error.layer].inputs
    axes: dict[Handle, list[int]] = {}
    for slot, axis in error.clashes:
        if axis is not None and (source := sources.get(slot)):
            axes.setdefault(source, []).append(axis)
    places = [
        f"{axes_named(network, source, found)} of `{short_name(network, source)}`"
        for source, found in axes.items()
    ]
    if places:
        return f"{text}. Look at {', and '.join(places)}"
    return f"{text}. {error.code.meaning.rstrip('.')}"
