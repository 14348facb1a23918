"""Values to look at while sizes are free. They come from a twin, so the graph stays as it is."""

from collections.abc import Mapping

from armviz.analysis.conditions.choosing import sample_sizes
from armviz.core.dims.dim import named
from armviz.core.execution.run import Progress, Run
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_in
from armviz.core.layer.node import Handle
from armviz.core.samples.patterns import Sample
from armviz.core.tensors.shapes import merge


class SampleRun(Run):
    """A run that makes up what the graph lacks: data for an input, and a size for a name."""

    def __init__(self, network: Network, progress: Progress | None = None) -> None:
        super().__init__(sized := at_sample_sizes(network), progress=progress, use_samples=True)
        self._own, self.guessed = network, {} if sized is network else guessed_sizes(network)

    def has_guessed_sizes(self, tensor: Handle) -> bool:
        return bool(self.guessed) and self._own.info(tensor).has_formulas

    @property
    def caveat(self) -> str:
        return looking_caveat(self.guessed)


def at_sample_sizes(network: Network) -> Network:
    return network.twin("sample sizes", _sized_inputs)


def guessed_sizes(network: Network) -> dict[str, int]:
    """A small size that works for each name that neither the user nor an input's data sets."""
    sizes = sizes_in(_fitted_to_data(network).values())
    if None not in sizes.values():
        return {}
    # If the sizes that are set break a condition, the layers before its own still have values.
    found = sample_sizes(network, sizes) or sample_sizes(network, {}) or {}
    return {name: size for name, size in found.items() if sizes[name] is None}


def looking_caveat(guessed: Mapping[str, int]) -> str:
    return f"Values are at {settings_text(guessed)}, only for looking." if guessed else ""


def settings_text(sizes: Mapping[str, int]) -> str:
    """`batch = 1, seq = 8`."""
    return ", ".join(f"{named(name)} = {size}" for name, size in sizes.items())


def _sized_inputs(network: Network) -> dict[str, Input]:
    fitted = _fitted_to_data(network)
    sizes = sizes_in(fitted.values())
    if None in sizes.values():
        sizes |= guessed_sizes(network)
    sized = {name: _filled(layer, sizes) for name, layer in fitted.items()}
    return {name: layer for name, layer in sized.items() if layer != network[name].layer}


def _filled(layer: Input, sizes: Mapping[str, int | None]) -> Input:
    if not (formulas := layer.formulas) or layer.shape is None:
        return layer
    values = {axis: formula.evaluate(sizes) for axis, formula in formulas.items()}
    return layer.replace(shape=merge(layer.shape, tuple(map(values.get, range(len(layer.shape))))))


def _fitted_to_data(network: Network) -> dict[str, Input]:
    """The inputs. One that has both data and named sizes gets the sizes of its data."""
    inputs = inputs_of(network)
    for name, layer in inputs.items():
        data = network[name].data
        if data and layer.formulas and layer.sample is Sample.Given and layer.has_data(data):
            inputs[name] = layer.replace(shape=data.array.shape)
    return inputs
