"""Input data from the command line: files, samples and pixel ranges."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import NotFoundError, UsageError, naming
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named
from armviz.core.layer.node import Handle
from armviz.core.samples.patterns import Sample
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import counted, listing, suggestion
from armviz.formats.files import as_path, read_file
from armviz.formats.inputs.data import Picture, decode, fitted, inputs_named_in, with_range
from armviz.graph import Graph


class Feed(NamedTuple):
    path: str
    content: bytes
    member: str | None = None
    """The name by which the input was asked for, which may be its signature's."""


def given_data(
    graph: Graph, arguments: Namespace, resized: Iterable[str]
) -> tuple[dict[str, Array], list[str]]:
    """The data by input, and its files, for a command that can make up the rest."""
    feeds = assign_files(arguments.input, graph.snapshot())
    unfed = [name for name in graph.inputs if name not in feeds]
    data = prepare_inputs(graph, arguments, resized, feeds, unfed if arguments.sample else [])
    return data, [feed.path for feed in feeds.values()]


def prepare_inputs(
    graph: Graph,
    arguments: Namespace,
    resized: Iterable[str],
    feeds: Mapping[str, Feed],
    unfed: Sequence[str],
) -> dict[str, Array]:
    """The files' data by input. The inputs in `unfed` are set to the sample that was asked for."""
    for name in resized:  # A size that the user has set does not give way to a picture's.
        graph.edit(input_named(graph.snapshot(), name), resizable=())
    held = {name: _decoded(graph, name, feed) for name, feed in feeds.items()}
    _fill_other_inputs(graph, unfed, arguments.sample)
    pictured = [name for name, each in held.items() if isinstance(each, Picture)]
    pictured += [n for n in unfed if _input(graph, n).sample in (Sample.Photo, Sample.Picture)]
    _set_pixel_range(graph, pictured, arguments)
    return {name: _fitted(graph, name, feeds[name], each) for name, each in held.items()}


def size_samples(graph: Graph, data: Mapping[str, Array], sampled: Iterable[str]) -> dict[str, int]:
    """Give the sampled inputs sizes that suit the others' data. Returns those that are guessed."""
    free = [name for name in sampled if graph.inputs[name].has_formulas]
    if not free:
        return {}
    run = SampleRun(graph.run(data).network)
    for name in free:
        graph.edit(name, shape=run.network.site(name).output.shape)
    return run.guessed


def assign_files(options: Sequence[str], network: Network) -> dict[str, Feed]:
    """Files go to the inputs that are named for them or in them, and the rest in order."""
    feeds: dict[str, Feed] = {}
    names, unnamed = list(inputs_of(network)), []
    ports = network.signature.inputs if network.signature else ()
    aliases = [*dict.fromkeys([*names, *(n for p in ports if p.name for n in (p.key, p.tensor))])]
    for option in options:
        name, path = _split_name(option, aliases)
        feed = Feed(path, read_file(path))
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


def _decoded(graph: Graph, name: str, feed: Feed) -> Array | Picture:
    with naming(f"{feed.path} for the input {name}"):
        return decode(feed.content, _input(graph, name), feed.member or name)


def _fitted(graph: Graph, name: str, feed: Feed, data: Array | Picture) -> Array:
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


def _fill_other_inputs(graph: Graph, needed: Sequence[str], sample: str | None) -> None:
    network = graph.snapshot()
    for seed, (name, layer) in enumerate(inputs_of(network).items()):
        if name not in needed or (not sample and layer.has_data(network[name].data)):
            continue
        info = network.info(Handle(name))
        if not sample:
            raise UsageError(
                f"The input {name} ({info}) has no data. "
                f"Pass --input {name}=FILE, or --sample random."
            )
        if info.sizes is None or None in info.sizes:
            shape = format_shape(info.sizes)
            raise UsageError(f"{name} is {shape}. Set its sizes with --input-shape {name}=SHAPE.")
        graph.edit(name, sample=sample, seed=seed)
