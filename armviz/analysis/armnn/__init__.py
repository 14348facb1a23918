"""What Arm NN 23.08 would refuse, or run and get wrong."""

from armviz.analysis.armnn.checking import (
    ARMNN_CODES,
    armnn_diagnostics,
    first_limit,
    first_parser_limit,
)
from armviz.analysis.armnn.findings import Rule

__all__ = ["ARMNN_CODES", "Rule", "armnn_diagnostics", "first_limit", "first_parser_limit"]
