"""Repairs for a diagnostic. Each is tried on a clone before it is offered."""

from armviz.core.diagnostics import Diagnostic
from armviz.core.edits import Fix, SetFields
from armviz.core.network import Network


def find_fixes(network: Network, diagnostic: Diagnostic) -> list[Fix]:
    fixes = []
    for fields in diagnostic.suggest:
        changes = " and ".join(f"{name} to {value}" for name, value in fields.items())
        fix = Fix(f"Set {diagnostic.layer}.{changes}", (SetFields(diagnostic.layer, fields),))
        trial = network.clone()
        fix.apply(trial)
        if all(found.code is not diagnostic.code for found in trial.site(diagnostic.layer).errors):
            fixes.append(fix)
    return fixes
