"""Interrupting a call at a chosen line, as Ctrl+C might."""

import sys
from itertools import count
from pathlib import Path

import armviz

_PACKAGE = str(Path(armviz.__file__).parent)


def interrupted(call, after_lines):
    """Raise KeyboardInterrupt once so many of armviz's lines have run. False if it ended sooner."""
    lines = count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return None
        if event == "line" and next(lines) == after_lines:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return next(lines) > after_lines  # Python drops what a generator raises as it is collected.
