"""Fuzz the readers: python -m scripts.fuzz [FORMAT ...] [--count 20000] [--start 0]

Each damaged file is loaded, validated and run, under a cap on memory and time. A failure is
printed with its seed; `--start SEED --count 1` repeats it with a traceback.
"""

import argparse
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter

from tests.support.fuzzing import FORMATS, exercise, mutant, originals

MEMORY_CAP = 4 * 10**9
SECONDS_CAP = 10


class Hang(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


def _interrupt(*_: object) -> None:
    raise Hang(f"over {SECONDS_CAP} s")


def fuzz(kind: str, seeds: range) -> int:
    """Print each distinct failure and a summary. Returns the number of failures."""
    originals(kind)
    counts: Counter[str] = Counter()
    seen, slowest = set(), 0.0
    for seed in seeds:
        data, start = mutant(kind, seed), time.process_time()
        signal.setitimer(signal.ITIMER_PROF, SECONDS_CAP)
        try:
            counts[exercise(data)] += 1
        except (Exception, Hang) as error:
            counts["failed"] += 1
            frame = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
            detail = str(error).partition(": ")[2][:45] if type(error) is AssertionError else ""
            if (place := (frame.filename, frame.lineno, detail)) not in seen:
                seen.add(place)
                print(f"{kind} {seed}: {error!r:.220} at {frame.filename}:{frame.lineno}")
            if len(seeds) == 1:
                traceback.print_exc()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        slowest = max(slowest, time.process_time() - start)
    print(f"{kind}: {dict(counts)}; the slowest took {slowest:.2f} s", flush=True)
    return counts["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=FORMATS)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--start", type=int, default=0)
    arguments = parser.parse_args()
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, _interrupt)
    warnings.simplefilter("error", RuntimeWarning)
    seeds = range(arguments.start, arguments.start + arguments.count)
    return int(sum(fuzz(kind, seeds) for kind in arguments.formats) > 0)


if __name__ == "__main__":
    sys.exit(main())
