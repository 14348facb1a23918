"""What the tensors of one graph are called in the file."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from armviz.core.layer.node import Handle
from armviz.formats.exporter.refusals import Refusals
from armviz.formats.onnx.writer.changes import Changes
from armviz.formats.onnx.writer.constants import Constants

if TYPE_CHECKING:
    from armviz.formats.onnx.writer.model import ModelWriter


class TensorNames:
    def __init__(
        self,
        model: "ModelWriter",
        changes: Changes,
        constants: Constants,
        outer: "TensorNames | None",
    ) -> None:
        self._model, self._changes, self._source = model, changes, changes.source
        self._constants, self._outer = constants, outer
        self.given: dict[Handle, str] = {}
        self._used: set[str] = set(outer._used if outer else ())
        self._spare: dict[Hashable, str] = {}
        """The names of the source's constants that no layer holds as they were."""
        self.keys: dict[Handle, str] = {}
        """The source's names for the layers' outputs."""
        for key, handle in self._source.handles.items():
            if isinstance(key, str) and (moved := changes.moved(handle)):
                self.keys.setdefault(moved, key)

    def __getitem__(self, handle: Handle) -> str:
        """Empty for an output that its layer lacks."""
        return self.given.get(handle, "")

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def claim(self, name: str, *, is_own: bool = True) -> str:
        """A name of this graph's source stays while it is free. No other may be any graph's."""
        name = name if is_own and name not in self._used else self._model.taken.fresh(name)
        self._used.add(name)
        self._model.taken.add(name)
        return name

    def assign(
        self,
        inputs: Sequence[str],
        outputs: Sequence[tuple[str | None, Handle]],
        captured: Mapping[str, str],
        refusals: Refusals,
    ) -> None:
        """Inputs and outputs choose first, then the tensors that the source named."""
        self.given = {Handle(layer): name for layer, name in captured.items()}
        for handle in map(Handle, inputs):
            key = self.keys.get(handle)
            self.given[handle] = self.claim(
                key or handle.layer, is_own=bool(key or not self._outer)
            )
        for name, handle in sorted(outputs, key=lambda each: each[0] != self.keys.get(each[1])):
            if name and name in self._used and self.given.get(handle) != name:
                refusals.add(handle.layer, f"it gives the output {name}, which is an input's name")
            elif name and name not in self._used:
                self.given.setdefault(handle, self.claim(name))
        for handle, key in self.keys.items():
            outer_key = self._source.captured(key)
            if handle in self.given:
                continue
            if self._outer and outer_key and self._changes.is_as_stored(key):
                self.given[handle] = self._outer.stored(outer_key)
            else:
                self.given[handle] = self.claim(key, is_own=not outer_key)
        for node in self._changes.new:
            known = node.origin.tensors if node.origin else ()
            for n in range(node.layer.output_count()):
                if (handle := Handle(node.name, n)) not in self.given:
                    stem = known[n] if n < len(known) and known[n] else str(handle)
                    self.given[handle] = self.claim(stem, is_own=False)

    def stored(self, key: Hashable) -> str:
        """The name of a constant with the values that the source gives it."""
        source = self._source
        if self._outer and (outer_key := source.captured(key)):
            return self._outer.stored(outer_key)
        if self._changes.is_as_stored(key) and (handle := self._changes.moved(source.handle(key))):
            return self.given[handle]
        if not source.is_stored(key):
            return source.tensor_name(key)  # The file lacks it.
        if key not in self._spare:
            holder = source.holder(key)
            self._spare[key] = name = self.claim(source.tensor_name(key), is_own=holder is not None)
            self._constants.add(name, source.constant(key) if holder is None else None, holder)
        return self._spare[key]
