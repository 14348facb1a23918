"""Repairs for a diagnostic. The modules here only propose; a trial on a clone decides."""

from armviz.rewrites.repairs.search import find_fixes

__all__ = ["find_fixes"]
