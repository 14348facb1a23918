"""What the subcommands share."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum

import armviz as av
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath, all_paths
from armviz.core.execution.run import Progress
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.signatures import input_named
from armviz.core.tensors.shapes import Dims, as_dims, compatible, format_shape
from armviz.core.text import listing, printable
from armviz.formats.files import as_path, check_replaceable
from armviz.rewrites.cutting.naming import tensors_of

_SECONDS_BEFORE_PROGRESS = 0.5


class Exit(IntEnum):
    OK = 0
    FAULTS = 1
    UNUSABLE = 2
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def say(line: str = "") -> None:
    """Print a line that may hold names from a file."""
    print(printable(line))


def open_model(arguments: Namespace, shapes: Mapping[str, Dims] | None = None) -> av.Graph:
    """MODEL, as the options that every command has ask for it. `shapes` are theirs, if known."""
    path, signature = arguments.model, arguments.signature
    shapes = input_shapes(path, arguments.input_shape, signature) if shapes is None else shapes
    graph = av.load(path, shapes or None, signature=signature)
    if arguments.size:
        set_size_options(graph, arguments.size, shapes)
    return graph


def set_size_options(graph: av.Graph, sizes: Mapping[str, int], shaped: Iterable[str]) -> None:
    """`shaped` are the inputs that --input-shape has set."""
    if not graph.sizes:
        raise UsageError("The model has no named size for --size to set. Try --input-shape.")
    before = graph.inputs
    graph.set_sizes(sizes)
    network, after = graph.snapshot(), graph.inputs
    for name in (input_named(network, each) for each in shaped):
        if not compatible(before[name].shape, after[name].shape):
            shape, other = format_shape(before[name].sizes), format_shape(after[name].sizes)
            raise UsageError(f"--input-shape makes {name} {shape}, but --size makes it {other}.")
    for name, layer in inputs_of(network).items():  # Data of another size is then refused.
        pinned = [axis for axis, formula in layer.formulas.items() if formula.names <= sizes.keys()]
        if pinned:
            graph.edit(name, resizable=[axis for axis in layer.resizable if axis not in pinned])


def input_shapes(path: str, options: Sequence[str], signature: str | None) -> dict[str, Dims]:
    """The shapes that --input-shape gives, by name. A model's only input need not be named."""
    shapes = {}
    for option in options:
        name, _, shape = option.rpartition("=")
        if not name:
            names = list(av.load(path, signature=signature).inputs)
            if len(names) != 1:
                raise UsageError(f"--input-shape needs NAME=SHAPE. The inputs: {listing(names)}.")
            name = names[0]
        if name in shapes:
            raise UsageError(f"--input-shape sets {name} twice.")
        shapes[name] = as_dims(shape)
    return shapes


def path_named(graph: av.Graph, text: str) -> LayerPath:
    """A path with slashes between its names, or the name that only one layer in a subgraph has."""
    network = graph.snapshot()
    paths = [] if text in network or text in tensors_of(network) else [*all_paths(network)]
    whole = [path for path in paths if "/".join(path) == text]
    first, *others = whole or [path for path in paths if path[-1] == text] or [(text,)]
    if others:
        choices = listing(("/".join(path) for path in (first, *others)), "or", most=4)
        raise UsageError(f"Several layers are named {text}. Choose {choices}.")
    return first


def output_format(output: str, formats: Sequence[str], sources: Iterable[str]) -> str:
    """The format that an output's name asks for. Refuses a bad place before any work is done."""
    path = as_path(output)
    if path.exists() and any(as_path(s).exists() and path.samefile(as_path(s)) for s in sources):
        raise UsageError(f"{output} is also an input. Choose another name for the output.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {output}: there is no folder {path.parent}.")
    if (suffix := path.suffix.lower()[1:]) not in formats:
        endings = listing((f".{each}" for each in formats), "or")
        raise UsageError(f"The output's name must end in {endings}, but is {output}.")
    check_replaceable(output)
    return suffix


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    """A bar on a terminal, once the run has proved to be a long one."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, start = bar.add_task(label), time.monotonic()
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() - start > _SECONDS_BEFORE_PROGRESS:
                stack.enter_context(bar)

        yield advance
