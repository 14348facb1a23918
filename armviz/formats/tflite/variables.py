"""Resource variables, followed through one run from the initial state."""

from collections.abc import Hashable

from armviz.formats.importer.entries import FileTensor


class Variables:
    def __init__(self) -> None:
        self._names: dict[Hashable, tuple[str, str]] = {}
        self._values: dict[tuple[str, str], FileTensor] = {}
        self.assigned = False

    def declare(self, handle: Hashable, container: str, name: str) -> None:
        self._names[handle] = container, name

    def read(self, handle: FileTensor) -> FileTensor | None:
        name = self._names.get(handle.key)
        return self._values.get(name) if name else None

    def assign(self, handle: FileTensor, value: FileTensor) -> None:
        self.assigned = True
        if name := self._names.get(handle.key):
            self._values[name] = value
        else:
            self.forget()

    def forget(self) -> None:
        """Any variable may have changed, in a way that the graph cannot show."""
        self._values.clear()
