"""A test that needs a runtime is skipped on a platform that has no wheel for it."""

import os
import sys

import pytest


class SkipWithoutRuntime:
    """The last of the import finders, so it is asked only for what is not installed."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in ("ai_edge_litert", "onnxruntime"):
            pytest.skip(f"{name} is not installed", allow_module_level=True)


if not os.environ.get("ARMVIZ_REQUIRE_RUNTIMES"):
    sys.meta_path.append(SkipWithoutRuntime)
