"""Einsum."""

import math
import re
from collections import Counter

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.formulas import weighted_sum
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, Element, Formula, Patch, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import NUMBERS, Array
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted
from armviz.layers._rules.broadcasting import broadcast

__all__ = ["Einsum"]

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

    equation: str = param(doc="Each input's axes, then -> and the output's.", card=OnCard.ALWAYS)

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

    def macs(self, site: Site) -> Whole:
        sizes = (size.dim or 0 for each in self._sizes(site).values() for size in each)
        return math.prod(sizes) * (len(site.inputs) - 1)

    def letters(self, site: Site) -> tuple[list[list[str]], list[str]]:
        """A letter for each axis of each input and of the output. `.1` is the ellipsis's last."""

        def spelled(term: str, rank: int) -> list[str]:
            before, _, after = term.partition(".")
            hidden = range(rank - len(before + after), 0, -1)
            return [*before, *(f".{n}" for n in hidden), *after]

        terms, result = self._terms(len(site.inputs))
        inputs = [spelled(term, x.rank) for term, x in zip(terms, site.inputs, strict=True)]
        return inputs, spelled(result, len(site.known_output_shape()))

    def reading(self, site: Site, output: int) -> Readings:
        inputs, result = self.letters(site)
        readings = {}
        for x, letters in zip(site.inputs, inputs, strict=True):
            summed = [letter for letter in letters if letter not in result]
            rules = [WHOLE if letter in summed else result.index(letter) for letter in letters]
            # A sum along a diagonal ties two axes together, which the rules cannot say.
            readings[x.slot] = Reading(rules, exact=len(set(summed)) == len(summed))
        return readings

    def arithmetic(self, site: Site, at: Element, *inputs: Patch) -> Formula:
        terms, result = self.letters(site)
        summed = sorted({letter for term in terms for letter in term} - set(result))
        factors = []
        for letters, x in zip(terms, inputs, strict=True):
            sizes = dict(zip(letters, x.values.shape, strict=True))
            in_order = x.values.transpose(sorted(range(len(letters)), key=letters.__getitem__))
            factors.append(in_order.reshape([sizes.get(letter, 1) for letter in summed]))
        return Formula(weighted_sum(*factors))

    @classmethod
    def example(cls) -> Example:
        inputs = {"input0": TensorInfo((2, 3)), "input1": TensorInfo((3, 4))}
        return Example(cls(equation="ij,jk->ik"), inputs)
