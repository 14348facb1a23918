"""`armviz run`."""

import sys
import time
import zipfile
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, cast

import numpy as np

from armviz.cli.common import Exit, input_shapes, output_format, say
from armviz.core.errors import BlockedError, NotFoundError, UsageError, naming
from armviz.core.execution.run import Progress
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named
from armviz.core.layer.node import Handle
from armviz.core.samples.patterns import Sample
from armviz.core.tensors.dtypes import NOT_IN_NUMPY, Array
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.core.text import counted, listing, suggestion
from armviz.formats.files import as_path, read_file, replacing
from armviz.formats.inputs.data import Picture, decode, fitted, inputs_named_in, with_range
from armviz.graph import Graph, load

_SECONDS_BEFORE_PROGRESS = 0.5


class _Feed(NamedTuple):
    path: str
    content: bytes
    member: str | None = None
    """The name by which the input was asked for, which may be its signature's."""


def execute(arguments: Namespace) -> Exit:
    shapes = input_shapes(arguments.model, arguments.input_shape, arguments.signature)
    graph = load(arguments.model, shapes or None, signature=arguments.signature)
    wanted = _wanted(graph, arguments.layer)
    feeds = _assign_files(arguments.input, graph.snapshot())
    if arguments.output is not None:
        sources = [arguments.model, *(feed.path for feed in feeds.values())]
        kind = output_format(arguments.output, ("npz", "npy")[: 1 + (len(wanted) == 1)], sources)
    for name in shapes:  # A size that the user has set does not give way to a picture's.
        graph.edit(input_named(graph.snapshot(), name), resizable=())
    held = {name: _decoded(graph, name, feed) for name, feed in feeds.items()}
    sampled = _fill_other_inputs(graph, set(feeds), wanted, arguments.sample)
    pictured = [name for name, each in held.items() if isinstance(each, Picture)]
    pictured += [n for n in sampled if _input(graph, n).sample in (Sample.Photo, Sample.Picture)]
    _set_pixel_range(graph, pictured, arguments)
    data = {name: _fitted(graph, name, feeds[name], each) for name, each in held.items()}

    with _progress_bar() as progress, _blaming_sizes(graph, data):
        run = graph.run(data, progress=progress)
        run.compute(handle.layer for handle in wanted.values())
        results = {}
        for name, handle in wanted.items():
            is_widened = run.network.info(handle).dtype in NOT_IN_NUMPY
            results[name] = run.real(handle) if arguments.real or is_widened else run[handle]

    for label, arrays in (("Input ", data), ("Output", results)):
        for name, array in arrays.items():
            say(f"{label} {name}: {_describe(array)}")
    if arguments.output is not None:
        _write(arguments.output, kind, results)
        say(f"Wrote {arguments.output}")
    return Exit.OK


def _wanted(graph: Graph, layers: Sequence[str]) -> dict[str, Handle]:
    wanted = {name: Handle(graph[name].name) for name in layers} or graph.outputs
    if not wanted:
        raise UsageError("The model marks no outputs. Choose what to compute with --layer NAME.")
    return wanted


def _assign_files(options: Sequence[str], network: Network) -> dict[str, _Feed]:
    """Files go to the inputs that are named for them or in them, and the rest in order."""
    feeds: dict[str, _Feed] = {}
    names, unnamed = list(inputs_of(network)), []
    ports = network.signature.inputs if network.signature else ()
    aliases = [*dict.fromkeys([*names, *(n for p in ports if p.name for n in (p.key, p.tensor))])]
    for option in options:
        name, path = _split_name(option, aliases)
        feed = _Feed(path, read_file(path))
        given = [name] if name else inputs_named_in(feed.content, path, aliases)
        targets = {input_named(network, each): feed._replace(member=each) for each in given}
        if twice := feeds.keys() & targets:
            raise UsageError(f"--input feeds {listing(twice)} twice.")
        feeds |= targets
        if not targets:
            unnamed.append(feed)
    free = [name for name in names if name not in feeds]
    if len(unnamed) > len(free):
        raise UsageError(
            f"No input is left for {unnamed[len(free)].path}: "
            f"the model has {counted(len(names), 'input')} ({listing(names)})."
        )
    return feeds | dict(zip(free, unnamed, strict=False))


def _split_name(option: str, names: list[str]) -> tuple[str | None, str]:
    """`NAME=FILE` or `FILE`. Both names and paths may hold an equals sign."""
    if name := max((n for n in names if option.startswith(f"{n}=")), key=len, default=None):
        return name, option[len(name) + 1 :]
    if "=" in option and not as_path(option).exists():
        name = option.partition("=")[0]
        raise NotFoundError(f"The model has no input {name!r}. {suggestion(name, names)}")
    return None, option


def _input(graph: Graph, name: str) -> Input:
    return cast(Input, graph[name].descriptor)


def _decoded(graph: Graph, name: str, feed: _Feed) -> Array | Picture:
    with naming(f"{feed.path} for the input {name}"):
        return decode(feed.content, _input(graph, name), feed.member or name)


def _fitted(graph: Graph, name: str, feed: _Feed, data: Array | Picture) -> Array:
    with naming(f"{feed.path} for the input {name}"):
        return fitted(data, _input(graph, name))


def _set_pixel_range(graph: Graph, pictured: Sequence[str], arguments: Namespace) -> None:
    given = arguments.pixel_range, arguments.mean, arguments.std
    if not pictured and given != (None, None, None):
        raise UsageError(
            "--pixel-range, --mean and --std apply to an image or to --sample photo, "
            "but no input gets one. Arrays are fed as they are."
        )
    for name in pictured:
        layer = with_range(_input(graph, name), *given)
        graph.edit(name, pixel_range=layer.pixel_range, mean=layer.mean, std=layer.std)


def _fill_other_inputs(
    graph: Graph, fed: set[str], wanted: Mapping[str, Handle], sample: str | None
) -> list[str]:
    """Returns the inputs that the run takes a sample for."""
    network = graph.snapshot()
    needed = network.ancestors(*(handle.layer for handle in wanted.values())) - fed
    for seed, (name, layer) in enumerate(inputs_of(network).items()):
        if name not in needed or (not sample and layer.has_data(network[name].data)):
            continue
        info = network.info(Handle(name))
        if not sample:
            raise UsageError(
                f"The input {name} ({info}) has no data. "
                f"Pass --input {name}=FILE, or --sample random."
            )
        if not is_known(info.shape):
            shape = format_shape(info.shape)
            raise UsageError(f"{name} is {shape}. Set its sizes with --input-shape {name}=SHAPE.")
        graph.edit(name, sample=sample, seed=seed)
    return [name for name in graph.inputs if name in needed]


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


@contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    """A bar on a terminal, once the run has proved to be a long one."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, start = bar.add_task("Running"), time.monotonic()
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() - start > _SECONDS_BEFORE_PROGRESS:
                stack.enter_context(bar)

        yield advance


def _describe(array: Array) -> str:
    text = f"{array.dtype} {format_shape(array.shape)}"
    if array.size == 0:
        return text
    spec = "" if array.dtype.kind in "iub" else ".6g"
    return f"{text}, from {array.min().item():{spec}} to {array.max().item():{spec}}"


def _write(path: str, kind: str, results: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        if kind == "npy":
            np.save(file, next(iter(results.values())))
            return
        with zipfile.ZipFile(file, "w") as archive:  # np.savez fails on an output named "file".
            for name, array in results.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
