"""An exercise in the explorer, with its verdict kept up to date above it."""

from typing import TYPE_CHECKING, Any

import ipywidgets
from IPython.display import display

from armviz.exercises.wording import Prompt
from armviz.widgets.explorer import Explorer
from armviz.widgets.front_end import has_front_end

if TYPE_CHECKING:
    from armviz.exercises.editing import Editing


class Banner(ipywidgets.HTML):  # type: ignore[misc]
    """The task and the verdict."""

    def __init__(self, exercise: "Editing") -> None:
        super().__init__()
        self._exercise = exercise
        self.add_class("armviz-verdict")
        self._judge()
        exercise.graph.watch(self._judge)

    def _judge(self) -> None:
        task = Prompt(self._exercise.prompt.task)
        self.value = task._repr_html_() + self._exercise.check()._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        still = {"text/html": self.value, "text/plain": self._exercise.prompt.task}
        return {**super()._repr_mimebundle_(**options), **still} if has_front_end() else still


class LiveExercise:
    def __init__(self, exercise: "Editing", select: str | None, height: int) -> None:
        self.banner = Banner(exercise)
        self.explorer = Explorer(exercise.graph, select, height)
        self.explorer.add_class("armviz-exercise")

    def _ipython_display_(self) -> None:
        display(self.banner, self.explorer)  # type: ignore[no-untyped-call]
