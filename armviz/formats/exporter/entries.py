"""A format's table of export entries, which stand beside its import entries."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from armviz.core.layer.base import Layer
from armviz.formats.exporter.refusals import Inexpressible

Entry = TypeVar("Entry", bound=Callable[..., Any])


class ExportEntries(Generic[Entry]):
    """By layer class, the functions that write it. `load` imports the modules that hold them."""

    def __init__(self, format_name: str, load: Callable[[], object] = lambda: None) -> None:
        self._format_name, self._load = format_name, load
        self._entries: dict[type[Layer], list[tuple[dict[str, Any], Entry]]] = defaultdict(list)

    def __call__(self, *kinds: type[Layer], **fields: Any) -> Callable[[Entry], Entry]:
        """Decorator: the entry for these layers, where each field has this value or one in a set.

        Of several entries that match, the one that names the most fields is taken.
        """

        def register(entry: Entry) -> Entry:
            for kind in kinds:
                self._entries[kind].append((fields, entry))
            return entry

        return register

    def __contains__(self, layer: Layer) -> bool:
        self._load()
        return any(_matches(layer, fields) for fields, _ in self._entries.get(type(layer), ()))

    def find(self, layer: Layer) -> Entry:
        """A subclass has no entry of its base's, since its workload may be another."""
        self._load()
        entries = self._entries.get(type(layer), ())
        if matching := [each for each in entries if _matches(layer, each[0])]:
            return max(matching, key=lambda each: len(each[0]))[1]
        raise Inexpressible(f"{self._format_name} has no {layer.title}")


def _matches(layer: Layer, fields: dict[str, Any]) -> bool:
    return all(
        getattr(layer, name) in (wanted if isinstance(wanted, set) else [wanted])
        for name, wanted in fields.items()
    )
