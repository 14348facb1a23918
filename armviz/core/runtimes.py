"""Importing a runtime, which is an optional dependency."""

import os
from importlib import import_module
from typing import Any

from armviz.core.errors import ArmvizError


def require(module: str, purpose: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it loads.
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise ArmvizError(f"This {purpose} needs {package}: pip install 'armviz[all]'") from None
