"""Everything that armviz raises on purpose."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from armviz.core.text import printable


class ArmvizError(Exception):
    """The base of every error that armviz raises on purpose."""

    def __str__(self) -> str:
        return printable(" ".join(map(str, self.args)))


class UsageError(ArmvizError, TypeError, ValueError):
    """A mistake in the calling code, such as an unknown field or a value of the wrong type."""


class NotFoundError(ArmvizError, KeyError):
    """No layer, slot or output has the given name."""


class FormatError(ArmvizError, ValueError):
    """A file cannot be read or written."""


class SaveError(FormatError):
    """A graph has errors, or layers that the format cannot express. `layers` names them all."""

    def __init__(
        self, headline: str, reasons: Sequence[str], layers: Sequence[str], advice: str = ""
    ) -> None:
        super().__init__(headline, reasons, layers, advice)
        self.headline, self.reasons, self.layers, self.advice = headline, reasons, layers, advice

    def __str__(self) -> str:
        lines = [self.headline, *(f"  {reason}" for reason in self.reasons), self.advice]
        return "\n".join(map(printable, filter(None, lines)))


class RunError(ArmvizError):
    """A value cannot be computed."""


class BlockedError(RunError):
    """A fault in the graph stands between the inputs and the value."""


class DataError(RunError, ValueError):
    """Data is missing, does not fit its input, or holds a bad value such as a wild index."""


class NotRunError(RunError):
    """With this data, a branch is not taken, or a loop ends before the round."""


class NoWorkloadError(RunError):
    """The layer has a shape rule but cannot run."""


class TooLargeError(RunError):
    """The value would not fit in the memory budget."""


class FileChangedError(RunError, FormatError):
    """Weights were left in a file, which no longer has them."""


class WorkloadBugError(RunError):
    """A workload crashed, or disagrees with its own shape rule."""


@contextmanager
def naming(subject: str | None) -> Iterator[None]:
    """Begin a DataError's message with the input or file that it is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{subject}: {error}" if subject else error) from None
