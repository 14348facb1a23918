"""Where the test models are."""

import os
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
PUBLIC = Path(os.environ.get("ARMVIZ_MODELS", Path(__file__).parents[3] / "shared" / "models"))


def public_model(name):
    """The path of a public model, such as "mnist.onnx". Skips the test if it is not there."""
    path = PUBLIC / Path(name).suffix[1:] / name
    if not path.exists():
        pytest.skip(f"{name} is not in {PUBLIC}; set ARMVIZ_MODELS to the public models' folder")
    return path
