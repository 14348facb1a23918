"""Every layer that can be named in a palette, a saved file or the docs.

The scripts that `to_code` has written import `lookup` from here, so this module stays put.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, TypeVar

from armviz.core.errors import NotFoundError, UsageError
from armviz.core.layer.base import Example, Layer
from armviz.core.text import suggestion

LayerClass = TypeVar("LayerClass", bound=type[Layer])


@dataclass(frozen=True, eq=False)
class Alias:
    """Another name for a layer with some fields set, such as Addition."""

    name: str
    target: type[Layer]
    preset: Mapping[str, Any]

    def __call__(self, **fields: Any) -> Layer:
        return self.target(**{**self.preset, **fields})

    def example(self) -> Example:
        example = self.target.example()
        return replace(example, layer=example.layer.replace(**self.preset))


LAYERS: dict[str, type[Layer]] = {}
ALIASES: dict[str, Alias] = {}


def register(layer_class: LayerClass) -> LayerClass:
    """Class decorator. A user's layer may be registered again, as when its cell is rerun."""
    if not (isinstance(layer_class, type) and issubclass(layer_class, Layer)):
        raise UsageError(f"register takes a subclass of av.Layer, not {layer_class!r}.")
    if not layer_class.is_built_in():
        import_module("armviz.layers")  # So that a clash of names shows now.
    name = layer_class.__name__
    if name in ALIASES or (name in LAYERS and LAYERS[name].is_built_in()):
        raise UsageError(f"armviz already has a layer named {name}.")
    LAYERS[name] = layer_class
    return layer_class


def alias(name: str, target: type[Layer], **preset: Any) -> Alias:
    ALIASES[name] = Alias(name, target, preset)
    return ALIASES[name]


def lookup(name: str) -> type[Layer] | Alias:
    if found := LAYERS.get(name) or ALIASES.get(name):
        return found
    raise NotFoundError(f"There is no layer type {name!r}. {suggestion(name, [*LAYERS, *ALIASES])}")
