"""A user's rule that computes with plain numbers gets formulas, or is listed as not checked."""

import math

import numpy as np
import pytest

import armviz as av
from tests.support.sizes.formulas import grid
from tests.support.sizes.named_drafts import assert_agrees_with_numbers


def refuse():
    raise av.Fault(av.Code.WINDOW, "it does not fit")


def graph_with(rule, sizes=None):
    class Own(av.Layer):
        def output_shape(self, site):
            return rule(site.input())

    g = av.Graph()
    shape = ("a", "b") if sizes is None else (sizes["a"], sizes["b"])
    g.add(Own(), g.input("x", av.TensorInfo(shape)), name="layer")
    return g


def on_shape(rule):
    return lambda x: rule(*x.shape)


def halvings(a, b):
    count = 0
    while b is not None and b > 1:
        b, count = b // 2, count + 1
    return [a, None if b is None else count]


def swallowing(a, b):
    try:
        return [a, int(b)]
    except Exception:
        return [a, None]


FOLLOWED = {
    "sums": (lambda a, b: (a, 2 * b + 1, 20 - b, a**2), ["b is at most 20"]),
    "guarded": (lambda a, b: [a, None if b is None else b // 2], []),
    "by type": (lambda a, b: refuse() if isinstance(b, int) and b > 5 else [a], ["b is at most 5"]),
    "remainder": (lambda a, b: refuse() if b % 3 else [a, b // 3], ["b is a multiple of 3"]),
    "equal": (lambda a, b: [a] if a == b else refuse(), ["b = a"]),
    "among": (lambda a, b: [a] if b in (2, 4) else refuse(), ["b is 2 or 4"]),
    "ceil": (lambda a, b: [math.ceil(a / 2), math.floor((b - 1) / 3 + 1)], []),
    "max": (lambda a, b: [max(a, b), min(b, 4)], []),
    "product": (lambda a, b: [np.prod((a, b)), math.prod((a, b))], []),
}
NOT_FOLLOWED = {
    "int": on_shape(lambda a, b: [a, int(b * 1.5)]),
    "root": on_shape(lambda a, b: [a, b and math.isqrt(b)]),
    "set": on_shape(lambda a, b: refuse() if b in {3, 4} else [a]),
    "loop": on_shape(halvings),
    "swallowed": on_shape(swallowing),
    "value": lambda x: refuse() if (x.sizes[1].value or 0) > 5 else x.sizes,
    "info": lambda x: refuse() if (x.info.size or 0) > 5 else x.sizes,
}
SETTINGS = grid("ab", [1, 2, 3, 6])


@pytest.mark.parametrize("name", FOLLOWED)
def test_plain_arithmetic_gives_formulas_and_conditions(name):
    rule, conditions = on_shape(FOLLOWED[name][0]), FOLLOWED[name][1]
    assert [str(each) for each in graph_with(rule).conditions()] == conditions
    assert_agrees_with_numbers(lambda sizes: graph_with(rule, sizes), SETTINGS)


@pytest.mark.parametrize("name", NOT_FOLLOWED)
def test_a_rule_that_needs_real_numbers_has_no_fault_and_is_listed(name):
    rule = NOT_FOLLOWED[name]
    report = graph_with(rule).validate()
    assert report.ok
    assert "need numbers" in report.unchecked["layer"]
    assert_agrees_with_numbers(lambda sizes: graph_with(rule, sizes), SETTINGS, in_full=False)


def test_a_mistake_in_a_rule_still_shows():
    report = graph_with(lambda x: [x.shape[0], x.shap[1]]).validate()
    assert [found.code for found in report] == [av.Code.LAYER_BUG]
