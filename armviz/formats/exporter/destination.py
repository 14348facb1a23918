"""Where a writer's bytes go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, TypeAlias

from armviz.core.errors import FormatError
from armviz.core.inference.diagnostics import Report
from armviz.core.ir.network import Network

Validate: TypeAlias = Callable[[Network, str | None], Report]
"""A network's faults, and with a target such as "armnn", what that runtime would not run."""


def _no_folder(ending: str) -> tuple[str, BinaryIO]:
    raise FormatError("This model needs a second file for its weights. Save it with g.save(path).")


@dataclass(frozen=True)
class Destination:
    file: BinaryIO
    validate: Validate
    force: bool = False
    """The user insists: the graph may have errors, and is then written as it stands."""
    beside: Callable[[str], tuple[str, BinaryIO]] = _no_folder
    """From an ending such as ".data", the name of a new file beside this one, and that file."""
