"""Repairs at the inputs. Each mends all the faults that one edit caused, so they share it."""

from armviz.rewrites.repairs.inputs.fixes import input_fixes

__all__ = ["input_fixes"]
