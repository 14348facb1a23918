"""What a file says of one operator."""

from typing import NamedTuple


class SourceLine(NamedTuple):
    """One frame of the stack at which an exporter met an operator."""

    path: str
    line: int
    function: str
    code: str = ""


class OperatorFacts(NamedTuple):
    inputs: tuple[str, ...] = ()
    """The names of its tensors. Empty for one that is left out."""
    outputs: tuple[str, ...] = ()
    classes: tuple[tuple[tuple[str, ...], str], ...] = ()
    """The scopes around it, outermost first, each with its module's qualified class."""
    stack: tuple[SourceLine, ...] = ()
    """Outermost first."""
    doc: str = ""
