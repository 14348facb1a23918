"""Rewrites as small named rules, which `simplify`, `port` and the fixes share."""

from armviz.rewrites.rules.driver import apply_rules
from armviz.rewrites.rules.match import Match
from armviz.rewrites.rules.report import Rewrite, Rewrites
from armviz.rewrites.rules.rule import Exactness, Rule, rule

__all__ = ["Exactness", "Match", "Rewrite", "Rewrites", "Rule", "apply_rules", "rule"]
