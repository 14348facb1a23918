"""The geometry that convolutions and pools share: a window that slides along each spatial axis."""

from collections.abc import Sequence
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from armviz.core.cache import cached_on_site
from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family
from armviz.core.reading import Margins, Reading, Readings, Taps
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import FieldTerm, Size
from armviz.kernels.windows import Window
from armviz.layers._rules.agreement import clashes_in
from armviz.layers._rules.data_layout import DataLayout, layout_param


class Padding(Choice):
    Explicit = auto()
    Same = auto()
    SameLower = auto()
    Valid = auto()

    @cached_property
    def is_same(self) -> bool:
        return self in (Padding.Same, Padding.SameLower)

    def shares(self, total: int) -> tuple[int, int]:
        """Padding shared out before and after an axis. Only Same puts the odd one last."""
        before = max(total + (self is not Padding.Same), 0) // 2
        return before, max(total, 0) - before


class SpatialAxis(NamedTuple):
    """A spatial axis, and the fields that concern it."""

    name: str
    stride: str
    dilation: str
    before: str
    after: str


DEPTH = SpatialAxis("depth", "stride_z", "dilation_z", "pad_front", "pad_back")
HEIGHT = SpatialAxis("height", "stride_y", "dilation_y", "pad_top", "pad_bottom")
WIDTH = SpatialAxis("width", "stride_x", "dilation_x", "pad_left", "pad_right")


def stride_param(along: SpatialAxis, note: str = "", low: int = 1) -> Any:
    doc = f"How far the window moves along the {along.name}. {note}".strip()
    return param(1, doc, low=low, span=(1, 4), group="stride")


def dilation_param(along: SpatialAxis, extra: bool = False) -> Any:
    doc = f"The distance between the window's taps along the {along.name}."
    return param(1, doc, low=1, span=(1, 4), group="dilation", extra=extra, advanced=True)


def _pad_param(side: str) -> Any:
    return param(0, f"The padding at the {side}.", low=0, span=(0, 4), group="pad")


class Sliding(Layer):
    """A layer with a window. Subclasses have the fields that their `directions` name."""

    directions: ClassVar[tuple[SpatialAxis, ...]]

    padding: Padding = param(
        Padding.Explicit,
        "Explicit uses the pad fields and Valid pads nothing. Same pads so that only the stride "
        "changes the size, with the odd element last; SameLower puts it first.",
        extra=True,
    )
    if TYPE_CHECKING:  # Each rank declares this field with its own choices.
        data_layout: DataLayout

    @property
    def rank(self) -> int:
        return len(self.directions) + 2

    def idle_fields(self) -> set[str]:
        if self.padding is Padding.Explicit:
            return set()
        return {side for along in self.directions for side in (along.before, along.after)}

    def kernel_shape(self, site: Site) -> Sequence[int]:
        raise NotImplementedError

    @cached_on_site
    def windows(self, site: Site) -> list[Window]:
        """The window on each spatial axis, once every size is known."""
        source, result = site.input().known_shape, site.known_output_shape()
        axes = self.data_layout.spatial_axes(self.rank)
        return [
            self.window(along, source[axis], result[axis], kernel)
            for along, axis, kernel in zip(
                self.directions, axes, self.kernel_shape(site), strict=True
            )
        ]

    def taps(self, site: Site) -> dict[int, Array]:
        """By spatial axis, `[output position, tap]`: the input position under that tap."""
        return {axis: window.taps() for axis, window in self.windows_by_axis(site).items()}

    def windows_by_axis(self, site: Site) -> dict[int, Window]:
        return dict(zip(self.data_layout.spatial_axes(self.rank), self.windows(site), strict=True))

    def reading(self, site: Site, output: int) -> Readings:
        taps = {axis: Taps(axis, positions) for axis, positions in self.taps(site).items()}
        return {"input": Reading([taps.get(axis, axis) for axis in range(self.rank)])}

    def margins(self, site: Site) -> Margins | None:
        return Margins(
            {axis: (w.before, w.after) for axis, w in self.windows_by_axis(site).items()}
        )

    def window(self, along: SpatialAxis, size: int, stops: int, kernel: int) -> Window:
        stride, dilation = getattr(self, along.stride) or 1, getattr(self, along.dilation)
        pads = (0, 0)
        if self.padding is Padding.Explicit:
            pads = getattr(self, along.before), getattr(self, along.after)
        elif self.padding.is_same:
            pads = self.padding.shares((stops - 1) * stride + (kernel - 1) * dilation + 1 - size)
        return Window(size, stops, kernel, stride, dilation, *pads)

    def pads(self, along: SpatialAxis) -> list[FieldTerm]:
        """The explicit pads, if they are in use."""
        sides = (along.before, along.after) if self.padding is Padding.Explicit else ()
        return [self.term(side) for side in sides]

    def extent(self, along: SpatialAxis, kernel: Size) -> Size:
        """The distance from a window's first tap to its last, both included."""
        dilation = self.term(along.dilation)
        return kernel if dilation.value == 1 else (kernel - 1) * dilation + 1

    def stops(
        self, site: Site, along: SpatialAxis, size: Size, kernel: Size, *, ceiling: bool = False
    ) -> Size:
        """How many positions the window takes along one axis."""
        stride = self.term(along.stride)
        if self.padding.is_same:
            return size.ceil_div(stride)
        padded, extent = sum(self.pads(along), size), self.extent(along, kernel)
        room = padded - extent
        steps = room.ceil_div(stride) if ceiling else room // stride
        if (room if site.dialect.exact_fit else steps).is_below(0):
            is_pool = self.family is Family.Pooling
            is_empty = is_pool and site.dialect.empty_pools and not (room + stride).is_below(0)
            self._report_misfit(site, along, padded, extent, is_empty)
            if not is_empty:
                return Size(None)
        return steps + 1

    def _report_misfit(
        self, site: Site, along: SpatialAxis, padded: Size, extent: Size, is_empty: bool
    ) -> None:
        lack = (extent - padded).value or 0
        before, after = (pad.value or 0 for pad in self.pads(along) or (Size(0), Size(0)))
        wider = {along.before: before + lack // 2, along.after: after + lack - lack // 2}
        fields = [term.field for term in extent.terms() if isinstance(term, FieldTerm)]
        site.report(
            Code.WINDOW,
            f"the window must fit in the padded input, but its {along.name} is {extent.working} "
            f"and the input's is {padded.working} ({site.input()}, {self.data_layout})",
            field=next(iter(fields), None),
            clashes=clashes_in(padded, extent),
            suggest=[
                *({name: 1 if name == along.dilation else padded.value} for name in fields),
                *([wider] if self.padding is Padding.Explicit and lack < 2**32 else []),
                {"padding": Padding.Same},
            ],
            severity=Severity.Warning if is_empty else Severity.Error,
        )


class Sliding1d(Sliding):
    directions = (WIDTH,)
    in_armnn = False

    data_layout: DataLayout = layout_param(3)
    stride_x: int = stride_param(WIDTH)
    pad_left: int = _pad_param("start")
    pad_right: int = _pad_param("end")
    dilation_x: int = dilation_param(WIDTH)


class Sliding2d(Sliding):
    directions = (HEIGHT, WIDTH)

    data_layout: DataLayout = layout_param(4)
    stride_y: int = stride_param(HEIGHT)
    stride_x: int = stride_param(WIDTH)
    pad_top: int = _pad_param("top")
    pad_bottom: int = _pad_param("bottom")
    pad_left: int = _pad_param("left")
    pad_right: int = _pad_param("right")
    dilation_y: int = dilation_param(HEIGHT)
    dilation_x: int = dilation_param(WIDTH)


class Sliding3d(Sliding):
    directions = (DEPTH, HEIGHT, WIDTH)

    data_layout: DataLayout = layout_param(5)
    stride_z: int = stride_param(DEPTH)
    stride_y: int = stride_param(HEIGHT)
    stride_x: int = stride_param(WIDTH)
    pad_front: int = _pad_param("front")
    pad_back: int = _pad_param("back")
    pad_top: int = _pad_param("top")
    pad_bottom: int = _pad_param("bottom")
    pad_left: int = _pad_param("left")
    pad_right: int = _pad_param("right")
    dilation_z: int = dilation_param(DEPTH)
    dilation_y: int = dilation_param(HEIGHT)
    dilation_x: int = dilation_param(WIDTH)
