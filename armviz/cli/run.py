"""`armviz run`."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from armviz.analysis.conditions.looking import settings_text
from armviz.cli.feeding import assign_files, prepare_inputs, size_samples
from armviz.cli.opening import input_shapes, open_model, path_named
from armviz.cli.reporting import Exit, output_suffix, progress_bar, say
from armviz.core.errors import BlockedError, UsageError
from armviz.core.execution.paths import LayerPath
from armviz.core.execution.rounds import Rounds, inner_run
from armviz.core.tensors.dtypes import NOT_IN_NUMPY, Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import listing
from armviz.formats.files import replacing
from armviz.formats.inputs.data import write_npz
from armviz.graph import Graph, Ref, path_of

_LOOP_FIELDS = ("body", "condition")


def execute(arguments: Namespace) -> Exit:
    shapes = input_shapes(arguments)
    graph = open_model(arguments, shapes)
    wanted = _wanted(graph, arguments.layer)
    if arguments.round and not any(_rounds(path_of(x), [0]) for x in wanted.values()):
        raise UsageError("--round needs a --layer that is inside a loop.")
    feeds = assign_files(arguments.input, graph.snapshot())
    if arguments.output is not None:
        sources = [arguments.model, *(feed.path for feed in feeds.values())]
        suffixes = (".npz", ".npy") if len(wanted) == 1 else (".npz",)
        suffix = output_suffix(arguments.output, suffixes, sources)
    needed = graph.snapshot().ancestors(*(outermost := [path_of(x)[0] for x in wanted.values()]))
    unfed = [name for name in graph.inputs if name in needed and name not in feeds]
    data = prepare_inputs(graph, arguments, shapes, feeds, unfed)
    guessed = size_samples(graph, data, unfed)

    with progress_bar("Running") as progress, _blaming_sizes(graph, data):
        run = graph.run(data, progress=progress)
        run.compute(name for name, x in zip(outermost, wanted.values(), strict=True) if len(x) == 1)
        results = {}
        for name, place in wanted.items():
            prefix = path_of(place)[:-1]
            inner = inner_run(run, prefix, _rounds(prefix, arguments.round))
            tensor = inner.tensor(place[-1])
            is_real = arguments.real or tensor.info.dtype in NOT_IN_NUMPY
            results[name] = inner.real(place[-1]) if is_real else tensor.array

    if guessed:
        say(f"The samples have {settings_text(guessed)}. --size sets others.")
    for label, arrays in (("Input ", data), ("Output", results)):
        for name, array in arrays.items():
            say(f"{label} {name}: {_describe(array)}")
    if arguments.output is not None:
        _write(arguments.output, suffix, results)
        say(f"Wrote {arguments.output}")
    return Exit.OK


def _rounds(prefix: LayerPath, given: Sequence[int]) -> Rounds:
    loops = [prefix[:at] for at, field in enumerate(prefix) if at % 2 and field in _LOOP_FIELDS]
    return dict(zip(loops, given, strict=False))


def _wanted(graph: Graph, layers: Sequence[str]) -> dict[str, tuple[Ref, ...]]:
    wanted: dict[str, tuple[Ref, ...]] = {}
    for name in layers:
        wanted[name] = path = path_named(graph, name)
        if len(path) % 2 == 0:
            raise UsageError(
                f"{graph[path].name} is in another signature: add --signature {path[0]}."
            )
        graph[path]  # Raises, with a suggestion, if there is none.
    wanted = wanted or {name: (handle,) for name, handle in graph.outputs.items()}
    if not wanted:
        raise UsageError("The model marks no outputs. Choose what to compute with --layer NAME.")
    return wanted


@contextmanager
def _blaming_sizes(graph: Graph, data: Mapping[str, Array]) -> Iterator[None]:
    """A model that was valid until it was fed can only object to the sizes of the data."""
    try:
        yield
    except BlockedError as error:
        sizes = [
            f"{name} to {format_shape(array.shape)}"
            for name, array in data.items()
            if array.shape != graph.inputs[name].shape
        ]
        if not sizes or not graph.validate().ok:
            raise
        hint = f"The data set {listing(sizes)}. --input-shape fits a picture to another size."
        raise BlockedError(error, hint) from None


def _describe(array: Array) -> str:
    text = f"{array.dtype} {format_shape(array.shape)}"
    if array.size == 0:
        return text
    spec = "" if array.dtype.kind in "iub" else ".6g"
    return f"{text}, from {array.min().item():{spec}} to {array.max().item():{spec}}"


def _write(path: str, suffix: str, results: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, next(iter(results.values())))
        else:
            write_npz(file, results)
