"""Repairs for a diagnostic. Each module proposes some, and `search` tries them on a clone."""

from armviz.rewrites.repairs.search import find_fixes

__all__ = ["find_fixes"]
