"""Non-maximum suppression, against LiteRT and ONNX Runtime."""

import numpy as np
import pytest

import armviz as av
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.tflite_models import const, litert_outputs, one_operator


def uniform(low, high, *shape):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("codes", "columns", "changes"),
    [
        (4, 4, {}),
        (6, 3, {}),
        (4, 4, {"max_classes_per_detection": 2}),
        (4, 4, {"max_classes_per_detection": 5, "max_detections": 60}),
        (4, 4, {"use_regular_nms": True}),
        (4, 3, {"use_regular_nms": True, "detections_per_class": 2}),
    ],
)
def test_tflite_post_process(codes, columns, changes):
    chosen = {"max_detections": 8, "max_classes_per_detection": 1, "num_classes": 3}
    chosen |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.25}
    chosen |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0} | changes
    # Many scores tie, as quantized ones do. LiteRT orders a box's tied classes arbitrarily.
    decimals = 1 if chosen["max_classes_per_detection"] == 1 else 6
    data, feeds = one_operator(
        "TFLite_Detection_PostProcess",
        uniform(-2, 2, 1, 60, codes),
        uniform(0, 1, 1, 60, columns).round(decimals),
        const(uniform(0.2, 0.8, 60, 4)),
        outputs=4,
        options=chosen,
    )
    expected, outputs = litert_outputs(data, feeds), av.load(data).run(feeds).outputs
    assert outputs["y3"] == expected["y3"] > 0
    # LiteRT leaves the unused rows as it finds them.
    rows = np.arange(int(expected["y3"][0]) * chosen["max_classes_per_detection"])
    rows = rows[rows % chosen["max_classes_per_detection"] < 3]
    for name in ("y0", "y1", "y2"):
        assert outputs[name].shape == expected[name].shape
        np.testing.assert_allclose(outputs[name][0, rows], expected[name][0, rows], atol=1e-6)


@pytest.mark.parametrize("wrap", [const, np.asarray])
@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_onnx_non_max_suppression(count, centred, wrap):
    limits = [np.int64([6]), np.float32([0.2]), np.float32([0.5])][:count]
    boxes, scores = uniform(0, 1, 2, 40, 4), uniform(0, 1, 2, 3, 40).round(1)
    assert_matches_onnxruntime(
        "NonMaxSuppression", boxes, scores, *map(wrap, limits), center_point_box=centred
    )
