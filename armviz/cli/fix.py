"""`armviz fix`."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import armviz as av
from armviz.analysis.compare.outputs import OutputCheck, check_outputs
from armviz.cli.check import fault_entry, print_json, print_report
from armviz.cli.opening import input_shapes, set_size_options
from armviz.cli.reporting import Exit, output_suffix, say
from armviz.core.errors import ArmvizError, SaveError, UsageError
from armviz.core.inference.diagnostics import Report
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import counted, listing
from armviz.formats.files import MODEL_SUFFIXES
from armviz.formats.sources import bytes_of
from armviz.graph import Graph, validate
from armviz.rewrites.auto_repair import repaired
from armviz.rewrites.port import notes


@dataclass
class Outcome:
    graph: Graph = field(default_factory=Graph)
    report: Report = field(default_factory=lambda: Report(()))
    """What is left."""
    applied: list[dict[str, Any]] = field(default_factory=list)
    values: OutputCheck | None = None
    refusal: str | None = None
    """Why nothing was written."""


def execute(arguments: Namespace) -> Exit:
    try:
        outcome = _fix(arguments)
    except ArmvizError as error:
        if arguments.json:
            _print_json(arguments, Outcome(refusal=str(error)), unreadable=str(error))
        raise
    if arguments.json:
        _print_json(arguments, outcome)
    else:
        _print(arguments, outcome)
    return Exit.OK if outcome.report.ok and not outcome.refusal else Exit.FAULTS


def _fix(arguments: Namespace) -> Outcome:
    suffix = output_suffix(arguments.output, MODEL_SUFFIXES)
    if (is_armnn := suffix == ".armnn") and arguments.target not in (None, "armnn"):
        raise UsageError(f"An .armnn file is for Arm NN, not for --target {arguments.target}.")
    shapes = input_shapes(arguments)
    original = av.load(arguments.model, signature=arguments.signature)
    outcome = Outcome(original.clone())
    if shapes:
        _repair(outcome, None)  # Sizes can only be followed through a model that is sound.
        outcome.graph = av.resize_inputs(outcome.graph, shapes)
        each = (f"{name} of {format_shape(shape)}" for name, shape in shapes.items())
        outcome.applied.append(_step(f"Resize the model for {listing(each)}"))
    if arguments.size:
        set_size_options(outcome.graph, arguments.size, shapes)
    target = None if is_armnn else arguments.target
    _repair(outcome, target)
    if is_armnn and outcome.graph.validate().ok:
        target = "armnn"
        outcome.graph = av.port(outcome.graph, "armnn", bit_exact=arguments.bit_exact)
        outcome.applied.append(_step("Port the model to Arm NN's own layers"))
        outcome.applied += map(_step, notes(outcome.graph.rewrites))
    outcome.report = outcome.graph.validate(target)
    _check_and_save(outcome, original, arguments.output, arguments.force)
    return outcome


def _repair(outcome: Outcome, target: str | None) -> None:
    network, repairs = repaired(outcome.graph.snapshot(), partial(validate, target=target))
    outcome.graph = Graph.of(network)
    outcome.applied += [_step(x.fix.title, fault_entry(x.fault, outcome.graph)) for x in repairs]


def _step(title: str, fault: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"title": title, "fault": fault}


def _check_and_save(outcome: Outcome, original: Graph, output: str, force: bool) -> None:
    """The file is read back and run before it takes its place."""
    try:
        with TemporaryDirectory(prefix="armviz-") as folder:
            outcome.graph.save(draft := Path(folder) / Path(output).name, force=force)
            written = av.load(draft)
            if original.signature in written.signatures:
                written.open_signature(original.signature)
            source = partial(bytes_of, original.source)
            outcome.values = check_outputs(original.snapshot(), written.snapshot(), source)
        if outcome.values.differing:
            outcome.refusal = "The result's values differ from the original's."
        else:
            outcome.graph.save(output, force=force)
    except SaveError as error:
        outcome.refusal = (
            str(error) if outcome.report.ok else "Errors are left. --force writes it all the same."
        )


def _print(arguments: Namespace, outcome: Outcome) -> None:
    for step in outcome.applied:
        fault = step["fault"]
        say(f"fixed [{fault['code']}] {fault['message']}" if fault else f"done: {step['title']}.")
        if fault:
            say(f"  {step['title']}.")
    print_report(outcome.report, outcome.graph)
    if outcome.report.errors:
        say("No fix for what is left is sure to keep the results. `armviz lab` offers the others.")
    for line in _value_lines(outcome.values) if outcome.values else ():
        say(line)
    if outcome.refusal:
        print(f"Not written. {outcome.refusal}")  # A SaveError's lines are printable already.
    else:
        say(f"Wrote {arguments.output}")
    done = counted(len(outcome.applied), "change")
    say(f"{arguments.model}: {done}. Left: {outcome.report.headline.lower()}")


def _value_lines(values: OutputCheck) -> list[str]:
    lines = [f"The output {name} differs: {why}." for name, why in values.differing.items()]
    if values.errors:
        error = max(values.errors.values())
        verdict = f"within {error:.3g} of the original's" if error else "the same as the original's"
        lines.append(f"Values on sample data: {counted(len(values.errors), 'output')} {verdict}.")
    for reason in dict.fromkeys(values.unchecked.values()):
        names = listing((k for k, why in values.unchecked.items() if why == reason), most=4)
        lines.append(f"The values of {names} were not checked. {reason}")
    return lines


def _print_json(arguments: Namespace, outcome: Outcome, unreadable: str | None = None) -> None:
    print_json(
        arguments.model,
        outcome.report,
        outcome.graph,
        unreadable,
        output=None if outcome.refusal else arguments.output,
        not_written=outcome.refusal,
        applied=outcome.applied,
        values=outcome.values and asdict(outcome.values),
    )
