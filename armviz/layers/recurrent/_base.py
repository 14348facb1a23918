"""What Arm NN's LSTM layers share: their weights' slots, and the rules for them."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.tensors.dtypes import Array
from armviz.core.text import listing
from armviz.layers._rules.agreement import Agreement

GATES = ("input", "forget", "cell", "output")


def bias_slot(gate: str) -> str:
    return "cell_bias" if gate == "cell" else f"{gate}_gate_bias"


def basic_slots(gate: str) -> tuple[str, str, str]:
    return f"input_to_{gate}_weights", f"recurrent_to_{gate}_weights", bias_slot(gate)


WEIGHTS: dict[str, tuple[str, ...]] = {
    **{f"input_to_{gate}_weights": ("units", "features") for gate in GATES},
    **{f"recurrent_to_{gate}_weights": ("units", "outputs") for gate in GATES},
    **{f"cell_to_{gate}_weights": ("units",) for gate in GATES if gate != "cell"},
    **{bias_slot(gate): ("units",) for gate in GATES},
    "projection_weights": ("outputs", "units"),
    "projection_bias": ("outputs",),
    **{f"{gate}_layer_norm_weights": ("units",) for gate in GATES},
}
"""Every weight's slot and sizes, in TFLite's order."""

_ALWAYS = {slot for gate in GATES[1:] for slot in basic_slots(gate)}
WEIGHT_SLOTS = tuple(Slot(name, optional=name not in _ALWAYS, data=False) for name in WEIGHTS)


def match_weights(site: Site, sizes: Agreement, slots: Iterable[str], projects: bool) -> None:
    for slot in slots:
        axes = [a if projects or a != "outputs" else "units" for a in WEIGHTS[slot]]
        sizes.match(site.optional(slot), *axes)


def example_weights(slots: Iterable[str], sizes: Mapping[str, int]) -> dict[str, Array]:
    """Small weights that differ from gate to gate, in steps of 0.1."""
    generator = np.random.default_rng(0)
    shapes = {slot: [sizes[axis] for axis in WEIGHTS[slot]] for slot in slots}
    return {k: (generator.integers(-3, 4, s) / 10).astype(np.float32) for k, s in shapes.items()}


def _intermediate_scale(gate: str) -> float:
    doc = f"The scale of the {gate} gate's sums in an integer kernel."
    return param(0.0, doc, low=0, advanced=True, card=OnCard.NEVER)  # type: ignore[no-any-return]


class GatedLayer(Layer):
    """An LSTM whose four switches say which weights it has."""

    family = Family.Recurrent
    keeps_axes = False

    cifg_enabled: bool = param(True, "The input gate has no weights: it is 1 − the forget gate.")
    peephole_enabled: bool = param(False, "The gates also see the cell state.")
    projection_enabled: bool = param(False, "A last matrix sets the output's size.")
    layer_norm_enabled: bool = param(False, "Each gate's sums are normalized before its bias.")
    input_intermediate_scale: float = _intermediate_scale("input")
    forget_intermediate_scale: float = _intermediate_scale("forget")
    cell_intermediate_scale: float = _intermediate_scale("cell")
    output_intermediate_scale: float = _intermediate_scale("output")
    hidden_state_scale: float = param(
        0.0,
        "The hidden state's scale in an integer kernel.",
        low=0,
        advanced=True,
        card=OnCard.NEVER,
    )
    hidden_state_zero_point: int = param(
        0, "The hidden state's offset in an integer kernel.", advanced=True, card=OnCard.NEVER
    )

    @property
    def gates(self) -> tuple[str, ...]:
        """The gates that have weights."""
        return GATES[1:] if self.cifg_enabled else GATES

    def _switched(self) -> dict[str, list[str]]:
        """The slots that each switch calls for, as the switches stand."""
        wanted = {
            "cifg_enabled": list(basic_slots("input")),
            "peephole_enabled": [f"cell_to_{g}_weights" for g in self.gates if g != "cell"],
            "projection_enabled": ["projection_weights"],
            "layer_norm_enabled": [f"{gate}_layer_norm_weights" for gate in self.gates],
        }
        return {s: v for s, v in wanted.items() if getattr(self, s) != (s == "cifg_enabled")}

    def used_weights(self) -> list[str]:
        used = _ALWAYS.union(*self._switched().values())
        if self.projection_enabled:
            used.add("projection_bias")
        return [slot for slot in WEIGHTS if slot in used]

    def match_inputs(self, site: Site, *input_axes: str) -> Agreement:
        """Check the weights, the input and the states, and give their sizes."""
        self._check_switches(site)
        sizes = Agreement(site)
        match_weights(site, sizes, self.used_weights(), self.projection_enabled)
        sizes.match(site.input(), *input_axes)
        sizes.match(site.optional("output_state_in"), "batch", self.output_axis)
        sizes.match(site.optional("cell_state_in"), "batch", "units")
        return sizes

    @property
    def output_axis(self) -> str:
        return "outputs" if self.projection_enabled else "units"

    def macs(self, site: Site) -> Whole:
        matrices = [slot for slot in self.used_weights() if len(WEIGHTS[slot]) == 2]
        steps = math.prod(site.input().known_dims[:-1])
        return steps * sum(math.prod(site.input(slot).known_dims) for slot in matrices)

    def _check_switches(self, site: Site) -> None:
        for switch, slots in self._switched().items():
            if missing := [slot for slot in slots if site.optional(slot) is None]:
                state = getattr(self, switch)
                site.report(
                    Code.UNCONNECTED,
                    f"{switch} is {state}, so {listing(missing)} must be connected",
                    field=switch,
                    slot=missing[0],
                    suggest=[{switch: not state}],
                )
        used = self.used_weights()
        if idle := [slot for slot in WEIGHTS if slot not in used and site.optional(slot)]:
            text = f"the switches leave {listing(idle)} unused"
            site.report(Code.INPUT_COUNT, text, slot=idle[0], severity=Severity.Warning)
