"""Rewrites as small named rules, which `simplify`, `port` and the fixes share."""

from armviz.rewrites.rules.driver import apply_rules
from armviz.rewrites.rules.match import Match
from armviz.rewrites.rules.rule import Exactness, Rewrite, Rule, rule

__all__ = ["Exactness", "Match", "Rewrite", "Rule", "apply_rules", "rule"]
