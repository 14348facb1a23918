"""`armviz cut`."""

from argparse import Namespace

import armviz as av
from armviz.cli.check import fault_line
from armviz.cli.compare import comparison_with
from armviz.cli.feeding import given_data
from armviz.cli.opening import input_shapes, open_model, path_named
from armviz.cli.reporting import Exit, output_suffix, say
from armviz.core.errors import UsageError
from armviz.core.text import counted, listing
from armviz.formats.files import MODEL_SUFFIXES, as_path
from armviz.reproducing import Reproducer


def execute(arguments: Namespace) -> Exit:
    output_suffix(arguments.output, MODEL_SUFFIXES, [arguments.model])
    subjects = arguments.fault, arguments.diverging, arguments.layer
    is_between = bool(arguments.inputs or arguments.outputs)
    if is_between == (subjects != (None, None, None)):
        raise UsageError("Give --from or --to; or else one of --fault, --diverging and --layer.")
    return _cut_between(arguments) if is_between else _cut_reproducer(arguments)


def _cut_between(arguments: Namespace) -> Exit:
    if arguments.input or arguments.sample or arguments.target:
        raise UsageError("--input, --sample and --target do not go with --from and --to.")
    graph, sides = open_model(arguments), (arguments.inputs, arguments.outputs)
    part = av.cut(graph, *(side and [path_named(graph, x) for x in side] for side in sides))
    part.save(arguments.output, force=arguments.force)
    _describe(part)
    say(f"Wrote {arguments.output}, with {counted(len(part), 'layer')}")
    return Exit.OK


def _cut_reproducer(arguments: Namespace) -> Exit:
    found = _reproducer(arguments)
    model, data = found.save(arguments.output)
    if arguments.fault is not None and not av.load(model).validate(arguments.target).diagnostics:
        say("The new file does not have the fault, which lies in how the original is written.")
    _describe(found.graph)
    if found.made_up:
        say(f"The data for {listing(found.made_up)} is a sample: the model gives no values there.")
    say(f"Wrote {model}, with {counted(len(found.graph), 'layer')}, and its inputs as {data}")
    return Exit.OK


def _reproducer(arguments: Namespace) -> Reproducer:
    shapes = input_shapes(arguments)
    graph = open_model(arguments, shapes)
    data, files = given_data(graph, arguments, shapes)
    output_suffix(str(as_path(arguments.output).with_suffix(".npz")), [".npz"], files)
    if arguments.layer is not None:
        return av.reproducer(graph, path_named(graph, arguments.layer), data)
    if arguments.diverging is not None:
        found = comparison_with(arguments.diverging, graph, data, arguments.signature)
        say(found.headline)
        return av.reproducer(graph, found, data)
    fault = _fault(graph, arguments.fault, arguments.target)
    say(fault_line(fault))
    return av.reproducer(graph, fault, data)


def _fault(graph: av.Graph, layer: str, target: str | None) -> av.Diagnostic:
    """The first error, or else warning; of one layer, if that is named."""
    report = graph.validate(target)
    for found in (*report.errors, *report.warnings):
        if not layer or layer in (*found.path, "/".join(found.path)):
            return found
    subject = graph[path_named(graph, layer)].name if layer else "The model"
    raise UsageError(f"{subject} has no fault to reproduce.")


def _describe(part: av.Graph) -> None:
    network = part.snapshot()
    for name, info in part.inputs.items():
        say(f"Input  {name}: {info}")
    for name, handle in part.outputs.items():
        say(f"Output {name}: {network.info(handle)}")
