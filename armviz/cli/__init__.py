"""The `armviz` command. Each subcommand's module is imported only when it runs."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from armviz.cli.arguments import parse
from armviz.cli.reporting import Exit
from armviz.core.errors import ArmvizError, DataError, RunError, SaveError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        status: int = importlib.import_module(f"armviz.cli.{arguments.command}").execute(arguments)
        sys.stdout.flush()
    except ArmvizError as error:
        print(f"armviz: {error}", file=sys.stderr)
        is_fault = isinstance(error, RunError | SaveError) and not isinstance(error, DataError)
        return Exit.FAULTS if is_fault else Exit.UNUSABLE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except OSError as error:
        print(f"armviz: {error}", file=sys.stderr)  # It gives a file's name as a repr.
        return Exit.UNUSABLE
    return status
