"""The rule for layers with many inputs whose sizes must agree, such as an LSTM's weights."""

from typing import NamedTuple

from armviz.core.inference.diagnostics import Clash, Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import FieldTerm, Size, SizeLike, as_size


class _Setting(NamedTuple):
    size: Size
    reason: str
    clash: Clash | None = None


class NamedSizes:
    """Sizes by name. The first input to show one sets it, and later ones must agree."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings: dict[str, _Setting] = {}
        self._clashing: set[str] = set()

    def __getitem__(self, name: str) -> Size:
        """The size; unknown if no input shows it, or if two disagree."""
        known = name in self._settings and name not in self._clashing
        return self._settings[name].size if known else Size(None)

    def fix(self, name: str, size: SizeLike) -> None:
        """Set a size that fields, or other sizes, decide."""
        size = as_size(size)
        if size.value is not None:
            self._settings[name] = _Setting(size, f"{name} is {size.working}")

    def match(self, operand: Operand | None, *axes: str | int) -> None:
        """Check an input, if it is connected. Each axis is a size's name, or a plain number."""
        if operand is None:
            return
        form = " × ".join(f"({axis})" if " + " in str(axis) else str(axis) for axis in axes)
        try:
            sizes = operand.require_rank(len(axes), form)
        except Fault as fault:
            self._site.record(fault)
            return
        for axis, (name, size) in enumerate(zip(axes, sizes, strict=True)):
            rule = f"{operand.slot} must be {form}, but {operand}"
            if isinstance(name, int):
                if size.differs_from(name):
                    self._site.report(Code.SHAPE_MISMATCH, rule, clashes=[operand.at(axis)])
            elif size.differs_from(self[name]):
                self._report(name, rule, operand.at(axis), size)
            elif name not in self._settings or self._settings[name].size.value is None:
                reason = f"{name} is {size}, as {operand.slot} has it ({operand})"
                self._settings[name] = _Setting(size, reason, operand.at(axis))

    def _report(self, name: str, rule: str, clash: Clash, found: Size) -> None:
        size, reason, other = self._settings[name]
        field = next((term.field for term in size.terms() if isinstance(term, FieldTerm)), None)
        self._clashing.add(name)
        self._site.report(
            Code.SHAPE_MISMATCH,
            f"{rule} while {reason}",
            field=field,
            clashes=[clash, other] if other else [clash],
            suggest=[{field: found.value}] if field and isinstance(size, FieldTerm) else [],
        )
