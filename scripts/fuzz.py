"""Fuzz with damaged files and typed formulas: python -m scripts.fuzz [KIND ...] [--count N]

Each model is loaded, validated, run, rewritten and saved, under a cap on memory and time. A failure
is printed with its seed; `--start SEED --count 1` repeats it with a traceback.
"""

import argparse
import sys
import traceback
import warnings
from collections import Counter

from scripts.caps import Hang, cap_memory, time_cap
from tests.support.fuzzing import FORMATS, KINDS, exercise, originals

SECONDS_CAP = 10


def fuzz(kind: str, seeds: range) -> int:
    """Print each distinct failure and a summary. Returns the number of failures."""
    counts: Counter[str] = Counter()
    seen, slowest = set(), 0.0
    for seed in seeds:
        try:
            with time_cap(SECONDS_CAP) as spent:
                counts[exercise(kind, seed)] += 1
        except (Exception, Hang) as error:
            counts["failed"] += 1
            frame = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
            detail = str(error).partition(": ")[2][:45] if type(error) is AssertionError else ""
            if (place := (frame.filename, frame.lineno, detail)) not in seen:
                seen.add(place)
                print(f"{kind} {seed}: {error!r:.220} at {frame.filename}:{frame.lineno}")
            if len(seeds) == 1:
                traceback.print_exc()
        slowest = max(slowest, spent.seconds)
    print(f"{kind}: {dict(counts)}; the slowest took {slowest:.2f} s", flush=True)
    return counts["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--count", type=int, default=3_000)
    parser.add_argument("--start", type=int, default=0)
    arguments = parser.parse_args()
    cap_memory()
    for kind in FORMATS:
        originals(kind)
    warnings.simplefilter("error", RuntimeWarning)
    seeds = range(arguments.start, arguments.start + arguments.count)
    return int(sum(fuzz(kind, seeds) for kind in arguments.kinds) > 0)


if __name__ == "__main__":
    sys.exit(main())
