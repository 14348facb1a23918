"""How each layer is expressed in Arm NN's. The first rule that succeeds is taken.

A rule gets an `Original` and its descriptor, and returns a `Result`. Any layer that it adds is
refused, by `Inexpressible`, unless Arm NN runs it rightly. Then the next rule is tried.
"""

from armviz.core.layer.base import Layer
from armviz.formats.exporter.formulas import FORMULAS
from armviz.rewrites.port.original import Rule
from armviz.rewrites.port.rules import (
    arithmetic,
    attention,
    conversions,
    detection,
    logic,
    matrices,
    movement,
    native,
    recurrent,
    resizing,
    statistics,
    windows,
)

RULES = [
    *arithmetic.RULES,
    *attention.RULES,
    *conversions.RULES,
    *detection.RULES,
    *logic.RULES,
    *matrices.RULES,
    *movement.RULES,
    *recurrent.RULES,
    *resizing.RULES,
    *statistics.RULES,
    *windows.RULES,
    *(Rule(kind, formula) for kind, formula in FORMULAS.items() if not kind.in_armnn),
    Rule(Layer, native.as_it_is),
    *(Rule(kind, formula) for kind, formula in FORMULAS.items() if kind.in_armnn),
    *arithmetic.LAST_RESORTS,
    *movement.LAST_RESORTS,
    *resizing.LAST_RESORTS,
    *statistics.LAST_RESORTS,
    *windows.LAST_RESORTS,
]
