"""What a layer keeps of the operator that it was read from."""

from dataclasses import dataclass

from armviz.core.immutable import immutable
from armviz.core.layer.base import Layer


@dataclass(frozen=True, slots=True)
class Flaw:
    """A fault in how a file spells an operator, which the layer made of it does not show."""

    code: str
    text: str
    remedy: str = ""
    """The title of the fix, if writing the operator afresh from its layer mends it."""
    is_error: bool = True
    in_settings: bool = False
    """It lies in the operator's settings, so it goes once the layer's fields are edited."""
    slot: str | None = None
    shape: tuple[int | None, ...] | None = None
    """If given, it goes once the input in `slot` has another shape."""
    until_version: int | None = None
    """If given, it goes once the record has this version."""
    near_name: str | None = None
    """For a slot that reads a tensor which the file lacks, the one that it may mean."""

    @property
    def is_missing_tensor(self) -> bool:
        """Then it goes once its slot is connected."""
        return self.code == "unconnected"


@immutable(eq=False)
class Record:
    """An operator as its file has it."""

    layer: Layer
    """What the reader made of it."""
    data: bytes = b""
    """In the format's own encoding, which only that format reads."""
    version: int = 0
    """Of the operator, or of its opset."""
    slots: tuple[str, ...] = ()
    """For each of its inputs, the layer's slot. Empty for one that no slot reads."""
    outputs: tuple[int, ...] = ()
    """For each of its outputs, the layer's. -1 for one that the layer lacks."""
    flaws: tuple[Flaw, ...] = ()
    is_mended: bool = False
    """A fix has removed a flaw that `data` still has."""

    def describes(self, layer: Layer) -> bool:
        """Whether an edited layer is still this operator: an Add that became a Mul is not."""
        return layer is self.layer or layer.title == self.layer.title
