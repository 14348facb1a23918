"""Trying an edit at the cost of the layers that it reaches, however large the network."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from armviz.core.inference.site import Site
from armviz.core.ir.draft import GAP, Draft
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.layer.node import Node

_GONE = object()

_base_of = cached_on_network(Draft)


class Trial(Draft):
    """A draft that copies no table. All trials of a network lie over one set of them."""

    __slots__ = ("inferred",)

    def __init__(self, network: Network) -> None:
        base = vars(_base_of(network))
        self.__dict__ = base | {
            table: _Overlay(base[table])
            for table in ("_nodes", "_position", "_consumers", "_sites")
        }
        self._diagnosed, self._stale, self._own_consumers = set(self._diagnosed), set(), set()
        self.cached, self.touched = {}, {}
        self.inferred: set[str] = set()

    def reached(self) -> set[str]:
        """The layers that the edits have removed, or made inference look at again."""
        self._infer()
        return self.inferred.union(self.touched)

    def changed(self) -> set[str]:
        """Those less the layers that have only lost a consumer."""
        return {name for name in self.reached() if name in self.inferred or name not in self}

    def infer_near(self, name: str, count: int) -> list[Site]:
        """Infer up to so many layers past this one. Gives the sites that are new so far."""
        self._infer_stale(up_to=self.position(name) + count * GAP)
        return [self._sites[each] for each in self.inferred if each in self]

    def infer_no_further(self) -> None:
        """The later layers keep their old sites."""
        self._stale.clear()

    def restore(self, snapshot: Network) -> None:
        self.inferred.update(self._nodes, snapshot.sites)
        super().restore(snapshot)

    def _infer_layer(self, node: Node) -> Site:
        self.inferred.add(node.name)
        return super()._infer_layer(node)


class _Overlay(MutableMapping[str, Any]):
    """A table whose changes are kept apart from it."""

    def __init__(self, base: Mapping[str, Any]) -> None:
        self._base, self._changes, self._length = base, dict[str, Any](), len(base)

    def get(self, key: str, default: Any = None) -> Any:
        value = self._changes[key] if key in self._changes else self._base.get(key, _GONE)
        return default if value is _GONE else value

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, _GONE)) is _GONE:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key, _GONE) is not _GONE

    def __setitem__(self, key: str, value: Any) -> None:
        self._length += (value is not _GONE) - (key in self)
        self._changes[key] = value

    def __delitem__(self, key: str) -> None:
        self[key] = _GONE

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return self._length

    def copy(self) -> dict[str, Any]:
        return {k: v for k, v in {**self._base, **self._changes}.items() if v is not _GONE}
