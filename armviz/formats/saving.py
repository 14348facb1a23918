"""Saving a graph: which writer it goes to, and how its files take their places."""

import importlib
import io
from collections.abc import Sequence
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np

from armviz.core.collector import collector_paused
from armviz.core.errors import ArmvizError, FormatError, SaveError, TooLargeError
from armviz.core.inference.diagnostics import Diagnostic, Fault
from armviz.core.inference.operand import NotKnown
from armviz.core.ir.boundary import outputs_or_ends
from armviz.core.ir.network import Network
from armviz.core.ir.state import has_state
from armviz.core.text import counted
from armviz.formats.exporter.destination import Destination, Validate
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.files import (
    MODEL_TYPES,
    PathLike,
    as_path,
    new_file_beside,
    replacing,
    suffix_of,
    sync,
)
from armviz.formats.signatures import ARMNN, ARMVIZ, ONNX, TFLITE

_WRITERS = {
    TFLITE: "armviz.formats.tflite.writer",
    ONNX: "armviz.formats.onnx.writer",
    ARMNN: "armviz.formats.armnn.writer",
    ARMVIZ: "armviz.formats.native.archive",
}
_ADVICE = "Repair it, save it as .armviz, or insist: force=True, --force or “Even with errors”."


def save_network(network: Network, path: PathLike, validate: Validate, force: bool = False) -> None:
    """Write the format that the path's suffix names. On failure, what was there stays whole."""
    suffix = suffix_of(path)
    suffix = suffix if suffix in MODEL_TYPES else ".armviz"
    written: list[BinaryIO] = []
    with ExitStack() as companions, replacing(path, suffix) as file:

        def beside(ending: str) -> tuple[str, BinaryIO]:
            name, companion = companions.enter_context(new_file_beside(path, ending))
            written.append(companion)
            return name, companion

        _write(network, suffix, Destination(file, validate, force, beside))
        for companion in written:  # They must be whole before the model that names them appears.
            companion.flush()
            if as_path(path).exists():
                sync(companion)


def own_suffix(network: Network) -> str:
    """That of the format whose rules the network follows."""
    return f".{network.options.dialect.name.lower()}"


def to_bytes(network: Network, suffix: str, validate: Validate, force: bool = False) -> bytes:
    _write(network, suffix, Destination(file := io.BytesIO(), validate, force))
    return file.getvalue()


def _write(network: Network, suffix: str, to: Destination) -> None:
    kind = MODEL_TYPES[suffix]
    if kind is not ARMVIZ and not to.force and (errors := to.validate(network, None).errors):
        count = counted(len(errors), "error")
        headline = f"The graph has {count}, so a runtime would refuse its {suffix}."
        raise _refusal(headline, errors, _ADVICE)
    if kind is not ARMVIZ and not (network.outputs or has_state(network)):
        network = _with_ends_as_outputs(network)
    try:
        with collector_paused(), np.errstate(all="ignore"):
            importlib.import_module(_WRITERS[kind]).write_network(network, to)
    except Inexpressible as why:
        raise SaveError(f"The graph cannot be written as {suffix}: {why}.", (), ()) from None
    except MemoryError:
        raise TooLargeError(f"There is not enough memory to write the graph as {suffix}.") from None
    except ArmvizError:
        raise
    except (ArithmeticError, Fault, LookupError, NotKnown, TypeError, ValueError):
        if not (errors := to.validate(network, None).errors):  # Writers trust the layers' rules.
            raise
        raise _refusal(f"No {suffix} file can hold one of these faults.", errors) from None


def _with_ends_as_outputs(network: Network) -> Network:
    """A model with no output would compute nothing."""
    if not len(network):
        raise FormatError("The graph has no layers, so there is no model to write.")
    network = network.clone()
    network.set_outputs(outputs_or_ends(network))
    return network


def _refusal(headline: str, errors: Sequence[Diagnostic], advice: str = "") -> SaveError:
    layers = tuple(dict.fromkeys(found.layer for found in errors))
    return SaveError(headline, [found.message for found in errors], layers, advice)
