"""Giving two graphs the same real input data."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from armviz.analysis.pairing import inputs_of
from armviz.core.boundary import Input
from armviz.core.encoding import requantize
from armviz.core.errors import DataError, NotFoundError, RunError, UsageError
from armviz.core.execution import Run
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import compatible
from armviz.core.tensor import Tensor, TensorInfo, frozen
from armviz.core.text import suggestion

Inputs = Mapping[str, ArrayLike] | None


def reencoded(tensor: Tensor, info: TensorInfo) -> Tensor:
    array = frozen(requantize(tensor.array, tensor.info, info))
    return Tensor(info.with_shape(array.shape), array)


def run_on(network: Network, inputs: Inputs) -> Run:
    """A run in which a quantized input also takes real values, and one without data a sample."""
    given = {name: _tensor(network, name, data) for name, data in _checked(inputs, network)}
    return _run(network, given)


def runs_on(a: Network, b: Network, pairs: Mapping[str, str], inputs: Inputs) -> tuple[Run, Run]:
    """Data may be named after either graph's input."""
    given = dict(_checked(inputs, a, b))
    ours = {name: _tensor(a, name, given[name]) for name in inputs_of(a) if name in given}
    theirs = {n: _tensor(b, n, given[n]) for n in inputs_of(b) if n in given and n not in ours}
    for name in inputs_of(a):
        if (other := pairs.get(name)) is None or not isinstance(b[other].layer, Input):
            continue
        if a.site(name).errors or b.site(other).errors:
            continue
        shapes = a.info(Handle(name)).shape, b.info(Handle(other)).shape
        shared = ours.get(name) or theirs.get(other)
        if shared is None and a[name] is not b[other] and compatible(*shapes):
            shared = _sample([(a, name), (b, other)])
        if shared is not None:
            ours.setdefault(name, shared)
            theirs.setdefault(other, shared)
    return _run(a, ours), _run(b, theirs)


def _run(network: Network, given: Mapping[str, Tensor]) -> Run:
    stored = {n: reencoded(tensor, network.info(Handle(n))).array for n, tensor in given.items()}
    return Run(network, stored, improvise=True)


def _checked(inputs: Inputs, *networks: Network) -> list[tuple[str, ArrayLike]]:
    if not isinstance(inputs, Mapping | None):
        raise UsageError("inputs takes data by input name, as in {'image': array}.")
    known = [name for network in networks for name in inputs_of(network)]
    for name in inputs or ():
        if name not in known:
            raise NotFoundError(f"There is no input {name!r}. {suggestion(str(name), known)}")
    return list((inputs or {}).items())


def _tensor(network: Network, name: str, data: ArrayLike) -> Tensor:
    info = network.info(Handle(name))
    try:
        if info.is_quantized and (given := Tensor.of(data)).array.dtype.kind == "f":
            return given
        return Tensor.of(data, info)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def _sample(sides: list[tuple[Network, str]]) -> Tensor | None:
    """An input's own data; or else a sample for the quantized one, which the other can hold."""

    def rank(side: tuple[Network, str]) -> tuple[bool, bool]:
        node = side[0][side[1]]
        assert isinstance(node.layer, Input)
        has_data = node.layer.has_data(node.data)
        return not has_data, not (has_data or np.issubdtype(node.layer.dtype.numpy, np.integer))

    for network, name in sorted(sides, key=rank):
        with suppress(RunError):  # The other side may know the sizes that this one lacks.
            return Run(network, improvise=True).tensor(name)
    return None
