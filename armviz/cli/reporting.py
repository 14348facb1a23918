"""What a command gives back: its status, its lines, its progress and its file."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum

from armviz.core.errors import UsageError
from armviz.core.execution.run import Progress
from armviz.core.text import listing, printable
from armviz.formats.files import as_path, check_replaceable

_SECONDS_BEFORE_PROGRESS = 0.5


class Exit(IntEnum):
    OK = 0
    FAULTS = 1
    UNUSABLE = 2
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def say(line: str = "") -> None:
    """Print a line that may hold names from a file."""
    print(printable(line))


def output_suffix(output: str, suffixes: Sequence[str], sources: Iterable[str] = ()) -> str:
    """That of an output's name, in lower case. Refuses a bad place before any work is done."""
    path = as_path(output)
    if path.exists() and any(as_path(s).exists() and path.samefile(as_path(s)) for s in sources):
        raise UsageError(f"{output} is also an input. Choose another name for the output.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {output}: there is no folder {path.parent}.")
    if (suffix := path.suffix.lower()) not in suffixes:
        endings = listing(suffixes, "or")
        raise UsageError(f"The output's name must end in {endings}, but is {output}.")
    check_replaceable(output)
    return suffix


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    """A bar on a terminal, once the run has proved to be a long one."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True)
    task, start = bar.add_task(label), time.monotonic()
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() - start > _SECONDS_BEFORE_PROGRESS:
                stack.enter_context(bar)

        yield advance
