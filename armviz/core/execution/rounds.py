"""The values in a subgraph, for one round of each loop on the way to it."""

from collections.abc import Mapping
from typing import TypeAlias

from armviz.core.execution.paths import LayerPath
from armviz.core.execution.run import Run

Rounds: TypeAlias = Mapping[LayerPath, int]
"""By the path of each loop, a round counted from 0. Any other loop is in its first."""


def inner_run(run: Run, prefix: LayerPath, rounds: Rounds | None = None) -> Run:
    """The run of the network at a prefix. Raises a `NotRunError` if there is no such call."""
    for at in range(len(prefix) - len(run.own_path(prefix, is_prefix=True)), len(prefix), 2):
        run = run.inside(prefix[at], prefix[at + 1], (rounds or {}).get(prefix[: at + 1], 0))
    return run
