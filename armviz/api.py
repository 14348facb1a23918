"""The verbs of `av`. Each imports what it needs when called, to keep `import armviz` quick."""

from typing import TYPE_CHECKING

from armviz.core.errors import UsageError
from armviz.core.layer import Layer
from armviz.core.registry import Alias
from armviz.graph import Graph, Ref

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from armviz.widgets.explorer import Explorer

Subject = Graph | Layer | type[Layer] | Alias


def explore(
    subject: Subject | None = None, select: Ref | None = None, *, height: int = 720
) -> "Explorer":
    """The live explorer on a graph, on the playground of a layer, or on an empty graph.

    It opens at `select`, or else at the first error, or else at the first layer.
    """
    from armviz.widgets.explorer import Explorer

    graph = Graph() if subject is None else _graph_of(subject)
    return Explorer(graph, None if select is None else graph[select].name, height)


def draw(subject: Subject) -> "Figure":
    """The graph as a matplotlib figure, which `savefig` writes as PNG, SVG or PDF."""
    from armviz.view.drawing import draw_graph

    return draw_graph(_graph_of(subject).snapshot())


def _graph_of(subject: Subject) -> Graph:
    if isinstance(subject, Graph):
        return subject
    if isinstance(subject, Layer | Alias) or (
        isinstance(subject, type) and issubclass(subject, Layer)
    ):
        from armviz.examples import playground

        return playground(subject)
    raise UsageError(f"Expected a graph or a layer, not {subject!r}. av.load(path) opens a model.")
