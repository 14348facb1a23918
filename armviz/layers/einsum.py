"""Einsum."""

import math
import re
from collections import Counter

import numpy as np

from armviz.core.diagnostics import Code, Fault
from armviz.core.dtypes import NUMBERS, Array
from armviz.core.fields import Card, param
from armviz.core.layer import Example, Family, Layer, Slot
from armviz.core.registry import register
from armviz.core.site import Operand, Site
from armviz.core.sizes import Size, Sizes
from armviz.core.tensor import TensorInfo
from armviz.core.text import counted
from armviz.layers.broadcasting import broadcast

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?")


@register
class Einsum(Layer):
    """Multiplies tensors and sums, as an equation says. Each letter names an axis; axes with one
    letter line up, and a letter that is missing after the arrow is summed away. So `ij,jk->ik` is
    a matrix product and `ij->ji` a transpose. `...` stands for any other axes."""

    family = Family.Matrix
    slots = (Slot("input", many=True),)
    accepts = NUMBERS
    keeps_axes = False
    in_armnn = False

    equation: str = param(doc="Each input's axes, then -> and the output's.", card=Card.ALWAYS)

    def changes_range(self) -> bool:
        return True

    def _terms(self, count: int) -> tuple[list[str], str]:
        """The letters of each input and of the output, with `.` for an ellipsis."""
        left, arrow, result = self.equation.replace(" ", "").partition("->")
        terms, uses = left.split(","), Counter(filter(str.isalpha, left))
        if not arrow:
            result = "..." + "".join(sorted(letter for letter in uses if uses[letter] == 1))
        letters = result.replace(".", "")
        if not all(map(_TERM.fullmatch, (*terms, result))):
            rule = "must be letters, like ij,jk->ik"
        elif len(terms) != count:
            rule = f"needs one term for each input, and there are {count}"
        elif len(set(letters) & set(uses)) < len(letters):
            rule = "may give the output only the inputs' letters, once each"
        else:
            return [term.replace("...", ".") for term in terms], result.replace("...", ".")
        text = f"equation {rule}, but is {self.equation!r}"
        raise Fault(Code.FIELD_VALUE, text, field="equation")

    def _sizes(self, site: Site) -> dict[str, list[Size]]:
        """The sizes that each letter, and the ellipsis, stand for."""
        uses: dict[str, list[tuple[Operand | str, list[Size]]]] = {".": []}
        for x, term in zip(site.inputs, self._terms(len(site.inputs))[0], strict=True):
            named = len(term.replace(".", ""))
            spare = max(x.rank - named, 0) if "." in term else 0
            sizes = iter(x.require_rank(named + spare, term.replace(".", "...")))
            for letter in term:
                own = [next(sizes) for _ in range(spare if letter == "." else 1)]
                for owner, other in uses.setdefault(letter, []):
                    if owner is x and own[0].differs_from(other[0]):
                        text = f"a diagonal needs equal sizes along {letter}, but {x}"
                        raise Fault(Code.SHAPE_MISMATCH, text, clashes=[x.at()])
                uses[letter].append((x, own))
        return {
            letter: broadcast(site, shapes, f"the sizes along {letter.replace('.', '...')}")
            for letter, shapes in uses.items()
        }

    def output_shape(self, site: Site) -> Sizes:
        result, sizes = self._terms(len(site.inputs))[1], self._sizes(site)
        if sizes["."] and "." not in result:
            hidden = counted(len(sizes["."]), "axis", "axes")
            text = f"the output must keep the ..., which stands for {hidden}, in {self.equation!r}"
            raise Fault(Code.FIELD_VALUE, text, field="equation")
        return [size for letter in result for size in sizes[letter]]

    def compute(self, site: Site, *inputs: Array) -> Array:
        return np.asarray(np.einsum(self.equation, *inputs, optimize=len(inputs) > 1))

    def macs(self, site: Site) -> int:
        sizes = (size.value or 0 for each in self._sizes(site).values() for size in each)
        return math.prod(sizes) * (len(site.inputs) - 1)

    @classmethod
    def example(cls) -> Example:
        inputs = {"input0": TensorInfo((2, 3)), "input1": TensorInfo((3, 4))}
        return Example(cls(equation="ij,jk->ik"), inputs)
