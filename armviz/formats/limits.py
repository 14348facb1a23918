"""What a model file may ask for. Each check comes before the work that it bounds."""

import math

from armviz.core.errors import FormatError
from armviz.core.execution.subgraph import MAX_NESTING
from armviz.core.tensors.shapes import MAX_RANK, format_shape

MAX_FILE_SIZE = 16 * 10**9
MAX_LAYERS = 200_000


def check_size(layers: int) -> None:
    if layers > MAX_LAYERS:
        raise FormatError(f"The model has more than {MAX_LAYERS:,} layers, which is the limit.")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise FormatError(
            f"Subgraphs or functions nest over {MAX_NESTING} deep, which is the limit."
        )


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise FormatError(f"A tensor has {rank:,} axes, and the limit is {MAX_RANK}.")


def check_constant_shape(name: str, shape: tuple[int, ...]) -> None:
    """An empty constant gets a lower limit: no data bounds its sizes, yet `tolist` takes room."""
    check_rank(len(shape))
    most = 2**20 if 0 in shape else 2**56
    if (shape and min(shape) < 0) or math.prod(filter(None, shape)) > most:
        raise FormatError(f"The file is damaged: {name} is {format_shape(shape)}.")
