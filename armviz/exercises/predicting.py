"""Predict a shape."""

from types import EllipsisType

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.ir.names import with_short_names
from armviz.core.tensors.shapes import ShapeLike, as_dims, as_shape, format_shape, has_formulas
from armviz.exercises.rules import handle_in, snapshot_of
from armviz.exercises.wording import Prompt, Verdict, recipe, what_is_off
from armviz.graph import Graph, Ref

_NO_SHAPE = ("error", "invalid", "fault")


class Prediction:
    """A question about the graph as it stood when the exercise was made."""

    def __init__(self, graph: Graph, layer: Ref, task: str | None) -> None:
        self._network = network = snapshot_of(graph)
        self._handle = handle_in(network, layer)
        needed = network.ancestors(self._handle.layer)
        self._errors = [d for d in network.diagnostics() if d.is_error and d.layer in needed]
        self._shape = shape = network.info(self._handle).sizes
        if not self._errors and (shape is None or None in shape):
            raise UsageError(f"The shape of {self._handle} is not known, so nobody can predict it.")
        task = task or f'What shape does `{self._handle}` give? If it cannot work, answer "error".'
        self.prompt = Prompt(task, recipe(network, needed))

    def check(self, answer: ShapeLike | int | EllipsisType = ..., *more: int) -> Verdict:
        """Judge a shape, spelled as `1, 8, 3`, `(1, 8, 3)`, "1x8x3" or "[1, 8, 3]", or "error"."""
        text = answer.strip().lower() if isinstance(answer, str) else None
        if answer is None or isinstance(answer, EllipsisType) or text in ("", "?"):
            return Verdict(False, 'Put your answer in the brackets, as in check("2x3").')
        if text in _NO_SHAPE:
            return self._judge_error()
        try:
            read = as_dims if has_formulas(self._shape) else as_shape
            given = read(answer if np.iterable(answer) and not more else [answer, *more]) or ()
        except UsageError as error:
            return Verdict(False, str(error))
        if self._errors:
            return Verdict(False, "Not yet. Check first that the inputs keep each layer's rules.")
        if off := what_is_off(self._network, self._handle, given, self._shape or ()):
            return Verdict(False, f"Not yet: {format_shape(given)} {off}.")
        return Verdict(True, f"Right: `{self._handle}` gives {format_shape(given)}.")

    def _judge_error(self) -> Verdict:
        if not self._errors:
            return Verdict(False, f"Not yet: `{self._handle}` does work.")
        return Verdict(True, f"Right. {with_short_names(self._network, self._errors[0]).message}")

    def __repr__(self) -> str:
        return repr(self.prompt)

    def _repr_html_(self) -> str:
        return self.prompt._repr_html_()


def predict_shape(graph: Graph, layer: Ref, *, task: str | None = None) -> Prediction:
    """Ask what shape a layer gives. If a fault is in the way, the right answer is "error".

    `task` replaces the wording of the question.
    """
    return Prediction(graph, layer, task)
