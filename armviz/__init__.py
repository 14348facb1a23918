"""armviz: explore neural-network layer graphs live, with Arm NN's semantics."""

import importlib
from typing import TYPE_CHECKING

from armviz.api import (
    animate,
    compare,
    cut,
    dequantize,
    draw,
    draw_layer,
    draw_tensor,
    explore,
    first_infinity,
    first_nan,
    port,
    quantize,
    read_input,
    reproducer,
    resize_inputs,
    simplify,
    statistics,
    trace,
)
from armviz.core.budget import set_memory_budget
from armviz.core.dims.dim import Dim
from armviz.core.errors import ArmvizError, SaveError
from armviz.core.inference.diagnostics import Code, Diagnostic, Fault, Report
from armviz.core.ir.edits import Fix
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.node import Handle, Origin
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.graph import Graph, load

__version__ = "0.1.0"

__all__ = [
    "ArmvizError",
    "Code",
    "DataType",
    "Diagnostic",
    "Dim",
    "Example",
    "Fault",
    "Fix",
    "Graph",
    "Handle",
    "Layer",
    "Origin",
    "Report",
    "SaveError",
    "Slot",
    "Tensor",
    "TensorInfo",
    "animate",
    "compare",
    "cut",
    "dequantize",
    "draw",
    "draw_layer",
    "draw_tensor",
    "explore",
    "first_infinity",
    "first_nan",
    "load",
    "param",
    "port",
    "quantize",
    "read_input",
    "register",
    "reproducer",
    "resize_inputs",
    "set_memory_budget",
    "simplify",
    "statistics",
    "trace",
]

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name in ("examples", "exercises", "layers"):
            return importlib.import_module(f"armviz.{name}")
        raise AttributeError(f"module 'armviz' has no attribute {name!r}")
