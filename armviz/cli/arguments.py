"""The command line's grammar and help."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from armviz import __version__
from armviz.core.samples.pictures import PixelRange
from armviz.core.text import listing, printable
from armviz.formats.files import MODEL_SUFFIXES

_DEPTH_HELP = "group the layers, and show so many levels: 1 is the top"
_MODEL_HELP = "a .tflite, .onnx, .armnn or .armviz file"
_TARGETS = ["armnn", "onnxruntime"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


class _Sizes(argparse.Action):
    """Gathers each NAME=VALUE into one dict."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        name, _, size = values.rpartition("=")
        if not name or not re.fullmatch(r"\s*[0-9]{1,18}\s*", size):
            problem = f"{values!r} is not a name and a whole number, like seq=128"
            raise argparse.ArgumentError(self, problem)
        if name in namespace.size:
            raise argparse.ArgumentError(self, f"{name} is set twice")
        namespace.size = {**namespace.size, name: int(size)}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    arguments, extra = parser.parse_known_args(_with_negative_values(argv))
    if arguments.command is None and not extra:
        parser.print_help()
        parser.exit()
    if arguments.command == "lab":
        models, arguments.jupyter = _split_models(extra)
        if len(models) > 1:
            parser.error(f"lab opens one model, not {listing(models)}")
        arguments.model = models[0] if models else None
    elif getattr(arguments, "input", None) and not any(w[:1] == "-" for w in extra):
        arguments.input += extra  # As in --input a.png b.png.
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    return arguments


def _with_negative_values(argv: Sequence[str]) -> list[str]:
    """Attach a value like -1..1 to its option, or argparse would take it for another option."""
    joined: list[str] = []
    for word in argv:
        if joined and re.fullmatch("--[a-z-]+", joined[-1]) and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _split_models(words: list[str]) -> tuple[list[str], list[str]]:
    """The models, and Jupyter's arguments. In `--port 8889`, the number is no model."""
    from jupyterlab.labapp import LabApp

    models: list[str] = []
    others: list[str] = []
    awaits_value = False
    for word in (word for word in words if word != "--"):
        is_option = word.startswith("-")
        is_value = awaits_value and not word.lower().endswith(MODEL_SUFFIXES)
        (others if is_option or is_value else models).append(word)
        awaits_value = is_option and "=" not in word and word.lstrip("-") not in LabApp.flags
    return models, others


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="armviz",
        description="Check, repair, run, compare, draw and explore neural-network layer graphs.",
    )
    parser.add_argument("--version", action="version", version=f"armviz {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, purpose: str, epilog: str = "") -> argparse.ArgumentParser:
        description = f"{purpose[0].upper()}{purpose[1:]}."
        sub = commands.add_parser(
            name, help=purpose, description=description, epilog=epilog, allow_abbrev=False
        )
        if name != "lab":
            sub.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
        sub.add_argument(
            "--input-shape",
            action="append",
            default=[],
            metavar="[NAME=]SHAPE",
            help="set an input's sizes, as in x=1x224x224x3; repeat it for each input",
        )
        sub.add_argument(
            "--size",
            action=_Sizes,
            default={},
            metavar="NAME=VALUE",
            help="set a named size in all the inputs that have it, as in seq=128; may be repeated",
        )
        sub.add_argument(
            "--signature", metavar="NAME", help="open this signature of a TFLite model"
        )
        return sub

    check = command(
        "check",
        "report every fault in a model",
        "Exits with 0 if the model is valid, 1 if it has faults, and 2 if it cannot be read.",
    )
    check.add_argument("--json", action="store_true", help="print the report as JSON")
    check.add_argument(
        "--target",
        type=str.lower,
        choices=_TARGETS,
        help="also check that this runtime would run it",
    )

    fix = command(
        "fix",
        "apply the repairs that keep a model's results, and save it",
        "--input-shape also changes the sizes that are baked into the model. Exits with 0 if the "
        "result is valid, 1 if faults are left, and 2 if the model cannot be read.",
    )
    fix.add_argument("-o", "--output", required=True, metavar="FILE", help=_MODEL_HELP)
    fix.add_argument("--json", action="store_true", help="print the report as JSON")
    fix.add_argument(
        "--target", type=str.lower, choices=_TARGETS, help="also repair it for this runtime"
    )
    fix.add_argument("--force", action="store_true", help="write it even if errors are left")

    summary = command("summary", "list each layer's shapes, parameters, MACs and memory")
    summary.add_argument("--json", action="store_true", help="print the figures as JSON")
    summary.add_argument("--depth", type=int, metavar="N", help=_DEPTH_HELP)

    _add_run_options(command("run", "compute a model's outputs"))

    compare = command(
        "compare",
        "find the layer where two models' values part",
        "Exits with 0 if no layer diverges, 1 if one does or some could not be compared, and 2 if "
        "a file cannot be read.",
    )
    compare.add_argument(
        "other", metavar="OTHER", help='another model; or "float16", or "runtime" for its own'
    )
    compare.add_argument("--json", action="store_true", help="print the comparison as JSON")
    compare.add_argument("--all", action="store_true", help="list every layer, not just 60")
    _add_data_options(compare)

    draw = command("draw", "draw a model's graph")
    draw.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="an .svg, .png, .pdf or .html file",
    )
    draw.add_argument("--depth", type=int, metavar="N", help=_DEPTH_HELP)

    convert = command(
        "convert",
        "save a model, in its own format or another",
        "Exits with 1 if the model has errors, or layers that the format cannot express.",
    )
    convert.add_argument("-o", "--output", required=True, metavar="FILE", help=_MODEL_HELP)
    convert.add_argument(
        "--port", action="store_true", help="rewrite it into layers that Arm NN runs, for .armnn"
    )
    convert.add_argument("--force", action="store_true", help="write it even if it has errors")
    for porting in (fix, convert):
        porting.add_argument(
            "--no-bit-exact",
            dest="bit_exact",
            action="store_false",
            help="when porting, leave quantized layers as they are; a sum may round the other way",
        )

    _add_cut_options(command("cut", "save a part of a model, or a small model that shows a fault"))

    lab = command(
        "lab",
        "open the tour, or a model, in JupyterLab",
        f"MODEL is {_MODEL_HELP}. Other arguments, such as --no-browser or --port 8890, go to "
        "JupyterLab.",
    )
    lab.usage = (
        "armviz lab [MODEL] [--input-shape [NAME=]SHAPE] [--size NAME=VALUE] [--signature NAME] "
        "[--dir FOLDER] [JUPYTER OPTIONS]"
    )
    lab.add_argument(
        "--dir", metavar="FOLDER", help="where to keep the notebooks (default: armviz-notebooks)"
    )
    return parser


def _add_cut_options(cut: argparse.ArgumentParser) -> None:
    cut.add_argument("-o", "--output", required=True, metavar="FILE", help=_MODEL_HELP)
    for option, side in (("--from", "inputs"), ("--to", "outputs")):
        cut.add_argument(
            option,
            dest=side,
            action="append",
            metavar="NAME",
            help=f"a layer or tensor that is one of the part's {side}; may be repeated",
        )
    cut.add_argument("--force", action="store_true", help="write the part even if it has errors")
    reproducer = cut.add_argument_group(
        "for a bug report", "Write the smallest model that shows it, and its inputs as an .npz."
    )
    subject = reproducer.add_mutually_exclusive_group()
    subject.add_argument(
        "--fault", nargs="?", const="", metavar="LAYER", help="the first fault, or this layer's"
    )
    subject.add_argument(
        "--diverging",
        metavar="OTHER",
        help='the first layer to diverge from another model, "float16" or "runtime"',
    )
    subject.add_argument("--layer", metavar="NAME", help="this layer")
    reproducer.add_argument(
        "--target", type=str.lower, choices=_TARGETS, help="with --fault: count this runtime's too"
    )
    _add_data_options(cut)


def _add_run_options(run: argparse.ArgumentParser) -> None:
    _add_data_options(run)
    run.add_argument("-o", "--output", metavar="FILE", help="a .npz file to write; .npy for one")
    run.add_argument(
        "--layer",
        action="append",
        default=[],
        metavar="NAME",
        help="give this layer's values in place of the model's outputs; may be repeated",
    )
    run.add_argument(
        "--round",
        action="append",
        type=int,
        default=[],
        metavar="N",
        help="for a --layer in a loop: the round, from 0; repeat it for loops within loops",
    )
    run.add_argument("--real", action="store_true", help="dequantize the results")


def _add_data_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="an image, or a .npy, .npz, .pb or raw tensor; repeat it, or name all in one .npz",
    )
    command.add_argument(
        "--pixel-range",
        type=lambda word: next((r for r in PixelRange if r.lower() == word.lower()), word),
        choices=list(PixelRange),
        help="what a picture's 0..255 become (default: 0..1 for floats, else the stored range)",
    )
    for name in ("mean", "std"):
        command.add_argument(
            f"--{name}", type=_numbers, metavar="R,G,B", help=f"the {name} of 0..1 pixels"
        )
    command.add_argument(
        "--sample",
        type=str.lower,
        choices=["random", "ramp", "checkerboard", "photo"],
        help="make up data for the inputs that --input does not feed",
    )


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0.485,0.456,0.406") from None
