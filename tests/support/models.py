"""Where the test models are."""

import os
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
PUBLIC = Path(os.environ.get("ARMVIZ_MODELS", Path(__file__).parents[3] / "shared" / "models"))
_NAMES = """
    convnet_nchw_float32.armnn convnet_per_axis_int8.armnn pad_stack_fill_resize.armnn
    resnet8_int8.armnn split_concat_views.armnn dtln_lstm.onnx fastestdet.onnx gtcrn_gru.onnx
    mnist.onnx resnet50_light.onnx squeezenet_float16.onnx ultraface_rfb_320.onnx
    yunet_dynamic.onnx basic_lstm_kws_int8.tflite blazeface_back_float16.tflite
    deeplabv3_mnv2_dm05_uint8.tflite ds_cnn_kws_int16.tflite ds_cnn_kws_int8.tflite
    dtln_dynamic_range.tflite keyword_transformer_float32.tflite lyragan_stateful.tflite
    mnist_lstm_float32.tflite mobilenet_v1_025_128_uint8.tflite movenet_lightning_int8.tflite
    posenet_custom_decoder_int8.tflite resnet8_float32.tflite resnet8_int8.tflite
    slimnet_portrait_float32.tflite ssd_mobilenet_v1_postprocess_uint8.tflite
    ssd_mobilenet_v3_int8.tflite style_transfer_float16.tflite ultraface_slim_float32.tflite
"""
PUBLIC_NAMES = _NAMES.split()


def public_model(name):
    """The path of a public model, such as "mnist.onnx". Skips the test if it is not there."""
    path = PUBLIC / Path(name).suffix[1:] / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("ARMVIZ_REQUIRE_MODELS") else pytest.skip
        stop(f"{name} is not in {PUBLIC}; set ARMVIZ_MODELS to the public models' folder")
    return path
