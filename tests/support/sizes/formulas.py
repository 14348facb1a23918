"""Random formulas as Python text, so that Python's own integers can tell what they come to."""

import itertools

from armviz.core.dims.dim import maximum, minimum, named

_FORMS = [
    *["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"],
    *["({0} // {k})", "({0} // {k})", "({0} % {k})", "({k} * {0})", "({0} // -{k})"],
    *["({0} // {name})", "({0} % ({name} + {k}))"],
]


def random_formula(random, names, depth=3):
    """No divisor in it is 0 while the names are positive."""
    if depth == 0 or random.random() < 0.15:
        return random.choice(names) if random.random() < 0.7 else str(random.randint(-3, 12))
    operands = [random_formula(random, names, depth - 1) for _ in range(2)]
    return random.choice(_FORMS).format(
        *operands, k=random.choice([2, 2, 3, 4, 7]), name=random.choice(names)
    )


def as_whole(text):
    """The formula, built with the arithmetic under test."""
    return eval(text, {"min": minimum, "max": maximum}, {name: named(name) for name in "abc"})


def as_function(text):
    """From a mapping of sizes to the number."""
    code = compile(text, "formula", "eval")
    return lambda sizes: eval(code, {}, sizes)


def value_of(whole, sizes):
    return whole if isinstance(whole, int) else whole.evaluate(sizes)


def grid(names, values):
    points = itertools.product(values, repeat=len(names))
    return [dict(zip(names, point, strict=True)) for point in points]
