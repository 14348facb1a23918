"""The verbs of `av`. Each imports what it needs when called, to keep `import armviz` quick."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from armviz.core.collector import collector_paused
from armviz.core.errors import UsageError
from armviz.core.execution.run import Run
from armviz.core.layer.base import Layer
from armviz.core.registry import Alias
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.shapes import ShapeLike
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.graph import Graph, Place, Ref, expect, validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from armviz.analysis.compare.results import Comparison
    from armviz.analysis.statistics import Statistics
    from armviz.analysis.tracing import Trace
    from armviz.core.inference.diagnostics import Diagnostic
    from armviz.core.ir.boundary import Input
    from armviz.reproducing import Reproducer
    from armviz.view.figures import Animation
    from armviz.widgets.explorer import Explorer

GraphOrLayer = Graph | Layer | type[Layer] | Alias
Tensors = Sequence[Place] | Ref | None


def explore(
    subject: GraphOrLayer | None = None,
    select: Place | None = None,
    *,
    compare_with: Graph | None = None,
    height: int | None = None,
    full_window: bool = False,
) -> "Explorer":
    """The live explorer on a graph, on the playground of a layer, or on an empty graph.

    It opens at `select`, or else at the first error, or else at the first layer. With
    `compare_with`, each layer is coloured by how far its values are from that graph's.
    `height` is in pixels, and by default suits the window. `full_window` opens it over the page.
    """
    graph = Graph() if subject is None else _graph_of(subject)
    other = None if compare_with is None else _graph_of(compare_with)
    with collector_paused():  # The first call imports hundreds of modules.
        from armviz.widgets.explorer import Explorer

        return Explorer(graph, select, height, other, full_window)


def compare(
    a: Graph,
    b: Graph | Literal["float16", "runtime"],
    inputs: Mapping[str, ArrayLike] | None = None,
) -> "Comparison":
    """The layers added, removed or changed between two graphs, and the error of each layer.

    With "float16", a graph is compared with itself in half precision. With "runtime", it is
    compared with LiteRT or ONNX Runtime, running its file or, after an edit, what it would save.
    """
    from armviz.analysis.compare import against_runtime, comparison
    from armviz.formats.runnable import runnable_model

    graph = _graph_of(a)
    if not isinstance(b, str):
        return comparison.compare(graph.snapshot(), _graph_of(b).snapshot(), inputs)
    if b == "float16":
        return comparison.compare_with_float16(graph.snapshot(), inputs)
    if b != "runtime":
        raise UsageError(
            f'Compare with a graph, "float16" or "runtime", not {b!r}. av.load(path) opens a model.'
        )
    model = runnable_model(network := graph.snapshot(), graph.source, validate)
    return against_runtime.compare_with_runtime(network, model, inputs)


def trace(graph: Graph | Run, layer: Place, index: Sequence[int]) -> "Trace":
    """The elements of every earlier tensor that one element of a layer's output depends on."""
    from armviz.analysis import tracing

    return tracing.trace(*_run_of(graph).locate(layer), index)


def statistics(tensor: Tensor | ArrayLike) -> "Statistics":
    """Range, mean, zeros, NaNs, saturation and histogram of an array or of `run.tensor(name)`."""
    from armviz.analysis import statistics

    return statistics.statistics(_tensor_of(tensor))


def first_nan(graph: Graph | Run) -> str | None:
    """The first layer that makes a NaN. It gives None only if every layer has values."""
    from armviz.analysis import non_finite

    return non_finite.first_nan(_run_of(graph))


def first_infinity(graph: Graph | Run) -> str | None:
    """The first layer that makes an infinity. It gives None only if every layer has values."""
    from armviz.analysis import non_finite

    return non_finite.first_infinity(_run_of(graph))


def quantize(real: ArrayLike, info: TensorInfo) -> Array:
    """The stored values for real ones. Ties round away from zero, and the type's range clamps."""
    return encode(real, expect(info, TensorInfo, "info"))


def dequantize(stored: ArrayLike, info: TensorInfo) -> Array:
    """The real values that stored ones stand for."""
    return decode(Tensor.of(stored, expect(info, TensorInfo, "info")).array, info)


def read_input(
    source: Any,
    info: "TensorInfo | Input",
    pixel_range: str | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    *,
    name: str | None = None,
) -> Array:
    """Data for an input from a picture, an array, or a .npy, .npz, ONNX .pb or raw file.

    A picture is fitted to the input's size, layout and quantization. `pixel_range` is "0..255",
    "0..1" or "-1..1", unless `mean` and `std` are given. `name` picks an array from a .npz.
    """
    from armviz.formats.inputs import data

    return data.read_input(source, info, pixel_range, mean, std, name=name)


def draw(subject: GraphOrLayer, depth: int | None = None) -> "Figure":
    """The graph as a matplotlib figure, which `savefig` writes as PNG, SVG or PDF.

    `depth` draws it in groups, and shows so many levels: 1 is the top, with every group closed.
    """
    from armviz.view.figures.graph import draw_graph
    from armviz.view.graph.scene import scene_to_depth

    network = _graph_of(subject).snapshot()
    return draw_graph(network, scene_to_depth(network, depth))


def draw_tensor(
    tensor: Tensor | ArrayLike, labels: Sequence[str] | None = None, *, stored: bool = False
) -> "Figure":
    """An array or `run.tensor(name)` as a figure. `labels` names the axes, as in "NHWC".

    A quantized tensor shows its real values, unless `stored` is set.
    """
    from armviz.view import figures

    return figures.draw_tensor(_tensor_of(tensor), labels, stored)


def draw_layer(
    graph: Graph | Run, layer: Place, index: Sequence[int] | None = None, *, stored: bool = False
) -> "Figure":
    """A layer's inputs and output as a figure. `index` traces that element of the output."""
    from armviz.view import figures

    return figures.draw_layer(*_run_of(graph).locate(layer), index, stored)


def animate(
    graph: Graph | Run, layer: Place, *, seconds: float = 0.7, stored: bool = False
) -> "Animation":
    """A GIF that traces one output element after another, for `seconds` each. `save` writes it."""
    from armviz.view import figures

    return figures.animate(*_run_of(graph).locate(layer), seconds, stored)


def resize_inputs(graph: Graph, shapes: Mapping[str, ShapeLike]) -> Graph:
    """A copy that takes inputs of these shapes, by name. A size that is a name becomes free.

    Every size that the model has baked in follows. `validate` lists any that cannot.
    """
    from armviz.rewrites.resizing.resize import resized

    return Graph.of(resized(expect(graph, Graph, "graph").snapshot(), shapes))


def cut(graph: Graph, inputs: Tensors = None, outputs: Tensors = None) -> Graph:
    """A copy of the part between some tensors, which layers' or tensors' names give.

    Each list defaults to the graph's own. An input of the graph stays if the part still needs it.
    """
    from armviz.rewrites.cutting.cut import cut_out

    return Graph.of(cut_out(expect(graph, Graph, "graph").snapshot(), inputs, outputs))


def simplify(graph: Graph) -> Graph:
    """A copy with the same results from fewer layers. Its `rewrites` say what changed, and how.

    It holds at every size that the graph takes. To fix the sizes first, use `resize_inputs`.
    """
    from armviz.rewrites.rules import Rewrites
    from armviz.rewrites.simplifying.simplify import simplified

    network, done = simplified(expect(graph, Graph, "graph").snapshot())
    result = Graph.of(network)
    result.rewrites = Rewrites(done)
    return result


def reproducer(
    graph: Graph,
    subject: "Diagnostic | Comparison | Place",
    inputs: Mapping[str, ArrayLike] | None = None,
) -> "Reproducer":
    """The smallest model that shows a fault, a comparison's first diverging layer, or any layer.

    Its inputs hold the values that reach them in `graph`. `save` writes the model and that data.
    """
    from armviz.reproducing import reproducer_of

    return reproducer_of(expect(graph, Graph, "graph"), subject, inputs)


def port(graph: Graph, target: Literal["armnn"], *, bit_exact: bool = True) -> Graph:
    """A copy with the same results in the Arm NN dialect, from layers that Arm NN runs rightly.

    Every size must be set. `validate("armnn")` lists the layers that have no exact form there.
    Its `rewrites` say what changed, also about the inputs and outputs.
    Without `bit_exact`, quantized convolutions stay as they are, and may round the other way.
    """
    from armviz.rewrites.port import ported
    from armviz.rewrites.rules import Rewrites

    if str(target).replace(" ", "").lower() != "armnn":
        raise UsageError(f'A graph can be ported to "armnn", not to {target!r}.')
    network, done = ported(expect(graph, Graph, "graph").snapshot(), bit_exact)
    result = Graph.of(network)
    result.rewrites = Rewrites(done)
    return result


def _tensor_of(tensor: Tensor | ArrayLike) -> Tensor:
    return tensor if isinstance(tensor, Tensor) else Tensor.of(tensor)


def _run_of(graph: Graph | Run) -> Run:
    from armviz.analysis.conditions.looking import SampleRun

    return graph if isinstance(graph, Run) else SampleRun(_graph_of(graph).snapshot())


def _graph_of(subject: GraphOrLayer) -> Graph:
    if isinstance(subject, Graph):
        return subject
    if isinstance(subject, Layer | Alias) or (
        isinstance(subject, type) and issubclass(subject, Layer)
    ):
        from armviz.examples import playground

        return playground(subject)
    raise UsageError(f"Expected a graph or a layer, not {subject!r}. av.load(path) opens a model.")
