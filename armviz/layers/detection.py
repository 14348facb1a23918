"""From a detector's raw boxes and scores to a short list of detections."""

from collections.abc import Sequence

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, REALS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.layers._rules.agreement import Agreement

__all__ = ["DetectionPostProcess", "NonMaxSuppression", "PaddedNonMaxSuppression"]


_SCALES = ("scale_y", "scale_x", "scale_h", "scale_w")
_IOU_DOC = "A box goes if its intersection over union with a better one is above this."

# The first two boxes overlap by 0.6, so the weaker of them is suppressed.
_EXAMPLE_BOXES = np.array([[0.3, 0.3, 0.4, 0.4], [0.3, 0.4, 0.4, 0.4], [0.8, 0.8, 0.2, 0.2]], "f4")
_EXAMPLE_SCORES = np.array([[0.0, 0.9, 0.1], [0.0, 0.8, 0.2], [0.0, 0.3, 0.7]], "f4")


@register
class DetectionPostProcess(Layer):
    """The last step of an SSD detector. It turns each box code into a box by moving and scaling
    its anchor, then keeps the best-scoring boxes and drops those that overlap a better one too
    much (non-maximum suppression). The outputs are the boxes (ymin, xmin, ymax, xmax), their
    classes, their scores and their count; unused rows are zero."""

    family = Family.Detection
    slots = (Slot("box_encodings"), Slot("scores"), Slot("anchors", data=False))
    keeps_axes = False

    max_detections: int = param(doc="The most boxes to keep.", low=1)
    num_classes: int = param(doc="The classes, without the background in score column 0.", low=1)
    nms_iou_threshold: float = param(doc=_IOU_DOC, span=(0, 1))
    nms_score_threshold: float = param(0.0, "Boxes that score less are dropped.", span=(0, 1))
    use_regular_nms: bool = param(False, "Suppress within each class, not by each box's best.")
    max_classes_per_detection: int = param(1, "How many classes to give for each box.", low=1)
    detections_per_class: int = param(1, "The most boxes to keep for one class.", card=OnCard.NEVER)
    scale_y: float = param(1.0, "Divides the codes' y.", card=OnCard.NEVER, span=(1, 10))
    scale_x: float = param(1.0, "Divides the codes' x.", card=OnCard.NEVER, span=(1, 10))
    scale_h: float = param(1.0, "Divides the codes' log height.", card=OnCard.NEVER, span=(1, 10))
    scale_w: float = param(1.0, "Divides the codes' log width.", card=OnCard.NEVER, span=(1, 10))

    def idle_fields(self) -> set[str]:
        return set() if self.use_regular_nms else {"detections_per_class"}

    def output_names(self) -> Sequence[str]:
        return "boxes", "classes", "scores", "count"

    def output_type(self, site: Site) -> DataType:
        for operand in site.inputs:
            operand.require_type(REALS)
        return DataType.Float32

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        self._check_fields(site)
        codes, scores, anchors = site.inputs
        sizes = Agreement(site)
        # TFLite also takes keypoints after a box's codes, and scores with no background.
        width, columns = (x.sizes[-1] if x.fact.info.rank else Size(None) for x in (codes, scores))
        is_exact = site.dialect.exact_fit
        has_keypoints = not is_exact and Size(4).is_below(width)
        sizes.match(codes, 1, "boxes", "codes" if has_keypoints else 4)
        if is_exact or not columns.equals(self.num_classes):
            sizes.fix("num_classes + 1", self.term("num_classes") + 1)
        sizes.match(scores, 1, "boxes", "num_classes + 1")
        sizes.match(anchors, "boxes", 4)
        rows = self.term("max_detections") * self.term("max_classes_per_detection")
        return [[1, rows, 4], [1, rows], [1, rows], [1]]

    def _check_fields(self, site: Site) -> None:
        rules = [(name, "above 0", getattr(self, name) > 0, 1.0) for name in _SCALES]
        iou, per_class = self.nms_iou_threshold, self.detections_per_class
        rules += [
            ("nms_iou_threshold", "above 0 and at most 1", 0 < iou <= 1, 0.5),
            ("detections_per_class", "at least 1", per_class > 0 or not self.use_regular_nms, 1),
        ]
        for name, rule, holds, repair in rules:
            if not holds:
                text = f"{name} must be {rule}, but is {getattr(self, name)}"
                site.report(Code.FIELD_VALUE, text, field=name, suggest=[{name: repair}])

    def compute(self, site: Site, codes: Array, scores: Array, anchors: Array) -> list[Array]:
        codes = codes[0, :, :4] / np.array([getattr(self, name) for name in _SCALES], np.float32)
        centres = codes[:, :2] * anchors[:, 2:] + anchors[:, :2]
        corners = _corners(centres, np.exp(codes[:, 2:]) * anchors[:, 2:])
        scores = scores[0, :, -self.num_classes :]
        select = self._select_by_class if self.use_regular_nms else self._select_by_box
        boxes, classes = select(corners, scores)
        outputs = [np.zeros(site.known_output_shape(index), np.float32) for index in range(3)]
        stride = 1 if self.use_regular_nms else self.max_classes_per_detection
        rows = np.arange(len(boxes))[:, None] * stride + np.arange(classes.shape[1])
        outputs[0][0, rows] = corners[boxes, None]
        outputs[1][0, rows] = classes
        outputs[2][0, rows] = scores[boxes[:, None], classes]
        return [*outputs, np.array([len(boxes)], np.float32)]

    def _select_by_box(self, corners: Array, scores: Array) -> tuple[Array, Array]:
        """The kept boxes, best first, and a row of classes for each."""
        boxes = self._suppress(corners, scores.max(axis=1), self.max_detections)
        return boxes, _best_first(scores[boxes])[:, : self.max_classes_per_detection]

    def _select_by_class(self, corners: Array, scores: Array) -> tuple[Array, Array]:
        most = min(self.detections_per_class, self.max_detections)
        kept = [self._suppress(corners, column, most) for column in scores.T]
        boxes = np.concatenate(kept)
        classes = np.repeat(np.arange(len(kept)), [len(each) for each in kept])
        best = _best_first(scores[boxes, classes])[: self.max_detections]
        return boxes[best], classes[best, None]

    def _suppress(self, corners: Array, scores: Array, most: int) -> Array:
        passing = scores >= self.nms_score_threshold
        return _suppress(corners, scores, passing, self.nms_iou_threshold, most)

    @classmethod
    def example(cls) -> Example:
        codes = np.zeros((1, 3, 4), np.float32)
        return Example(
            cls(max_detections=3, num_classes=2, nms_iou_threshold=0.5),
            {"box_encodings": codes, "scores": _EXAMPLE_SCORES[None], "anchors": _EXAMPLE_BOXES},
        )


@register
class NonMaxSuppression(Layer):
    """For each image and class, keeps the best-scoring boxes and drops those that overlap a
    better one too much. Each output row is (image, class, box), and only the data tells how many
    rows there are."""

    family = Family.Detection
    slots = (Slot("boxes"), Slot("scores"))
    keeps_axes = False
    in_armnn = False

    max_output_boxes_per_class: int = param(doc="The most boxes to keep for one class.")
    iou_threshold: float = param(0.0, _IOU_DOC, low=0, span=(0, 1))
    score_threshold: float | None = param(None, "Only boxes that score more stay.", span=(0, 1))
    center_point_box: bool = param(False, "A box is (x, y, width, height), not two corners.")

    def output_type(self, site: Site) -> DataType:
        site.common_type(site.data_inputs, FLOATS)
        return DataType.Signed64

    def output_shape(self, site: Site) -> Sizes:
        _check_overlap(site, self.iou_threshold)
        sizes = Agreement(site)
        sizes.match(site.input("boxes"), "batch", "boxes", 4)
        sizes.match(site.input("scores"), "batch", "classes", "boxes")
        return [None, 3]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return [[None, 3]]

    def compute(self, site: Site, boxes: Array, scores: Array) -> Array:
        corners = (_corners if self.center_point_box else _ordered)(boxes[..., :2], boxes[..., 2:])
        threshold, most = self.score_threshold, self.max_output_boxes_per_class
        passing = np.ones(scores.shape, bool) if threshold is None else scores > threshold
        rows = [np.empty((0, 3), np.int64)]
        for image, category in np.argwhere(passing.any(axis=2)):
            at = image, category
            kept = _suppress(corners[image], scores[at], passing[at], self.iou_threshold, most)
            rows.append(np.column_stack(np.broadcast_arrays(image, category, kept)))
        return np.concatenate(rows)

    @classmethod
    def example(cls) -> Example:
        layer = cls(max_output_boxes_per_class=3, iou_threshold=0.5, center_point_box=True)
        return Example(
            layer, {"boxes": _EXAMPLE_BOXES[None], "scores": _EXAMPLE_SCORES.T[None, 1:]}
        )


@register
class PaddedNonMaxSuppression(Layer):
    """TFLite's NonMaxSuppression, for one image and class. The outputs are the positions of the
    kept boxes, best first, their scores and their count. The first two always have
    `max_output_size` entries; the unused ones are zero."""

    family = Family.Detection
    slots = (Slot("boxes"), Slot("scores"))
    keeps_axes = False
    in_armnn = False

    max_output_size: int = param(doc="The most boxes to keep.", low=0)
    iou_threshold: float = param(
        0.5, "A box goes if its intersection over union with a better one reaches this.", low=0
    )
    score_threshold: float = param(0.0, "Only boxes that score more stay.", span=(0, 1))

    def output_names(self) -> Sequence[str]:
        return "positions", "scores", "count"

    def output_types(self, site: Site) -> list[DataType]:
        scores = site.common_type(site.data_inputs, FLOATS).dtype
        return [DataType.Signed32, scores, DataType.Signed32]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        _check_overlap(site, self.iou_threshold)
        sizes = Agreement(site)
        sizes.match(site.input("boxes"), "boxes", 4)
        sizes.match(site.input("scores"), "boxes")
        return [[self.term("max_output_size")], [self.term("max_output_size")], []]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return [[None], [None], []]

    def compute(self, site: Site, boxes: Array, scores: Array) -> list[Array]:
        corners, most = _ordered(boxes[:, :2], boxes[:, 2:]), self.max_output_size
        just_below = float(np.nextafter(np.float32(self.iou_threshold), np.float32(-1)))
        kept = _suppress(corners, scores, scores > self.score_threshold, just_below, most)
        unused = (0, most - len(kept))
        return [np.pad(kept, unused), np.pad(scores[kept], unused), np.array(len(kept))]

    @classmethod
    def example(cls) -> Example:
        boxes = _corners(_EXAMPLE_BOXES[:, :2], _EXAMPLE_BOXES[:, 2:])
        return Example(cls(max_output_size=3), {"boxes": boxes, "scores": _EXAMPLE_SCORES[:, 1]})


def _check_overlap(site: Site, iou_threshold: float) -> None:
    if iou_threshold > 1:
        text = f"iou_threshold must be at most 1, but is {iou_threshold}"
        site.report(Code.FIELD_VALUE, text, field="iou_threshold", suggest=[{"iou_threshold": 1}])


def _ordered(first: Array, second: Array) -> Array:
    """Boxes as their least and greatest corner, from any two opposite ones."""
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def _corners(centres: Array, extents: Array) -> Array:
    return np.concatenate([centres - extents / 2, centres + extents / 2], axis=-1)


def _best_first(scores: Array) -> Array:
    """Of equal scores, the first comes first."""
    return np.argsort(-scores, kind="stable")


def _suppress(corners: Array, scores: Array, passing: Array, iou: float, most: int) -> Array:
    """The boxes that greedy suppression keeps, best first. Each round keeps one."""
    waiting = np.flatnonzero(passing)
    waiting = waiting[_best_first(scores[waiting])]
    boxes = np.ascontiguousarray(corners[waiting].T)
    areas = (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])
    alive = np.ones(len(waiting), bool)
    kept: list[int] = []
    while len(kept) < most and alive.any():
        best = int(alive.argmax())
        kept.append(best)
        rest, box = boxes[:, best:], boxes[:, best, None]
        height, width = np.maximum(np.minimum(rest[2:], box[2:]) - np.maximum(rest[:2], box[:2]), 0)
        shared = height * width
        alive[best:] &= ~(shared / (areas[best] + areas[best:] - shared) > iou)
        alive[best] = False
    return waiting[kept]
