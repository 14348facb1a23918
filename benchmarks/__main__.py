"""Every benchmark, each in its own process and on one thread: `make bench`.

python -m benchmarks [name ...]
"""

import os
import subprocess
import sys

from tests.support.models import PUBLIC

NAMES = ("running", "hub", "startup", "scaling", "simplifying", "tracing", "editing", "opening")


def main(*names):
    if unknown := [name for name in names if name not in NAMES]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}.")
    if not PUBLIC.is_dir():
        sys.exit(f"There is no {PUBLIC}. Set ARMVIZ_MODELS to the public models' folder.")
    environment, failed = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}, []
    for name in names or NAMES:
        print(f"\n## {name.capitalize()}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"], env=environment):
            failed.append(name)
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
