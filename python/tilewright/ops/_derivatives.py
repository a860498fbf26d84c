"""The derivative of an expression, as another expression."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from .._core import map as _native
from ._autograd import no_backward


def _rules(*rows: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return {name: row[1:] for row in rows for name in row[0].split()}


# Activations are straight lines long before this. Further out, their rules would multiply an infinity by 0.
_NEAR = "clip({0}, -1e4, 1e4)"
_BELL = f"exp(-square({_NEAR}) / 2) * {1 / math.sqrt(2 * math.pi)}"
_ERF_SCALE = 2 / math.sqrt(math.pi)
_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
_GELU_LOGIT = f"{_GELU_SCALE} * {_NEAR} * (1 + 0.044715 * square({_NEAR}))"
_GELU_LOGIT_SLOPE = f"{_GELU_SCALE} * (1 + 0.134145 * square({_NEAR}))"
_BY_BASE = "{1} == 0 ? 0 : {d} * {1} * power({0}, {1} - 1.0)"
_BY_EXPONENT = "{0} == 0 && {1} >= 0 || {0} > 0 && {y} == 0 ? 0 : {d} * {y} * log_exact({0})"
_BY_SIDE = "{y} == 0 ? 0 : {d} * (isinf({y}) ? sign({0}) / hypot(1, {1} / {0}) : {0} / {y})"
_BY_RISE = "hypot({0}, {1}) == 0 || isinf(hypot({0}, {1})) ? 0 : {d} * ({1} / hypot({0}, {1}) / hypot({0}, {1}))"
_BY_LOGARITHM = "{d} * (isinf({0}) && {0} == {1} ? 0.5 : sigmoid({0} - {1}))"


def _swapped(rule: str, seed: str = "{d}") -> str:
    return rule.format("{1}", "{0}", d=seed, y="{y}")


# The slope of each operand, given the slope {d} of the result {y}. Equal operands of `max` and `min` share it.
_RULES = _rules(
    ("+ add", "{d}", "{d}"),
    ("identity cast", "{d}"),
    ("- sub", "{d}", "-{d}"),
    ("rsub", "-{d}", "{d}"),
    ("negation", "-{d}"),
    ("* mul", "{d} * {1}", "{d} * {0}"),
    ("/ div div_exact", "{d} / {1}", "-{d} * {y} / {1}"),
    ("rdiv", "-{d} * {y} / {0}", "{d} / {0}"),
    ("fma", "{d} * {1}", "{d} * {0}", "{d}"),
    ("max", "{0} < {1} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)", "{1} < {0} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)"),
    ("min", "{0} > {1} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)", "{1} > {0} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)"),
    ("fmax", "{0} >= {1} || isnan({1}) ? {d} : 0", "{0} >= {1} || isnan({1}) ? 0 : {d}"),
    ("fmin", "{0} <= {1} || isnan({1}) ? {d} : 0", "{0} <= {1} || isnan({1}) ? 0 : {d}"),
    (
        "clip",
        "{0} >= {1} && {0} <= {2} ? {d} : 0",
        "{0} < {1} && {1} <= {2} ? {d} : 0",
        "{0} > {2} || {1} > {2} ? {d} : 0",
    ),
    ("fdim", "{0} > {1} ? {d} : 0", "{0} > {1} ? -{d} : 0"),
    ("relu", "{0} <= 0 ? 0 : {d}"),
    ("abs fabs", "{d} * sign({0})"),
    ("copysign", "{d} * sign({0}) * sign({y})", "0"),
    ("mod fmod remainder", "{d}", "-{d} * rint(({0} - {y}) / {1})"),
    ("rmod", "-{d} * rint(({1} - {y}) / {0})", "{d}"),
    ("ldexp scalbn", "ldexp({d}, {1})", "0"),
    ("square", "{d} * 2 * {0}"),
    ("reciprocal", "-{d} * square({y})"),
    ("sqrt", "{d} / (2 * {y})"),
    ("rsqrt", "{d} * -0.5 * {y} * square({y})"),
    ("cbrt", "{d} / (3 * square({y}))"),
    ("rcbrt", "{d} * square(square({y})) / -3"),
    ("power pow", _BY_BASE, _BY_EXPONENT),
    ("rpow", _swapped(_BY_EXPONENT), _swapped(_BY_BASE)),
    ("hypot", _BY_SIDE, _swapped(_BY_SIDE)),
    ("exp exp_exact", "{d} * {y}"),
    ("exp2", "{d} * {y} * log(2)"),
    ("exp10", "{d} * {y} * log(10)"),
    ("expm1", "{d} * exp({0})"),
    ("log log_exact", "{d} / {0}"),
    ("log2", "{d} / ({0} * log(2))"),
    ("log10", "{d} / ({0} * log(10))"),
    ("log1p", "{d} / (1 + {0})"),
    ("logaddexp", _BY_LOGARITHM, _swapped(_BY_LOGARITHM)),
    ("sin", "{d} * cos({0})"),
    ("cos", "-{d} * sin({0})"),
    ("tan", "{d} * (1 + square({y}))"),
    ("sinpi", f"{{d}} * {math.pi} * cospi({{0}})"),
    ("cospi", f"-{{d}} * {math.pi} * sinpi({{0}})"),
    ("sinh", "{d} * cosh({0})"),
    ("cosh", "{d} * sinh({0})"),
    ("tanh", "{d} * (1 - square({y}))"),
    ("asin arcsin", "{d} * rsqrt((1 - {0}) * (1 + {0}))"),
    ("acos arccos", "-{d} * rsqrt((1 - {0}) * (1 + {0}))"),
    ("atan arctan", "{d} / (1 + square({0}))"),
    ("atan2 arctan2", _BY_RISE, _swapped(_BY_RISE, "-{d}")),
    ("asinh arcsinh", "{d} / hypot({0}, 1)"),
    ("acosh arccosh", "{d} * rsqrt({0} - 1) * rsqrt({0} + 1)"),
    ("atanh arctanh", "{d} / ((1 - {0}) * (1 + {0}))"),
    ("degrees", "degrees({d})"),
    ("radians", "radians({d})"),
    ("erf", f"{{d}} * {_ERF_SCALE} * exp(-square({{0}}))"),
    ("erfc", f"-{{d}} * {_ERF_SCALE} * exp(-square({{0}}))"),
    ("erfcx", f"{{d}} * ({{0}} > 1e4 ? -{{y}} / {{0}} : 2 * {{0}} * {{y}} - {_ERF_SCALE})"),
    ("erfinv", f"{{d}} * exp(square({{y}})) / {_ERF_SCALE}"),
    ("erfcinv", f"-{{d}} * exp(square({{y}})) / {_ERF_SCALE}"),
    ("normcdf", f"{{d}} * {_BELL}"),
    ("normcdfinv", f"{{d}} * exp(square({{y}}) / 2) * {math.sqrt(2 * math.pi)}"),
    ("gamma tgamma", "{d} * {y} * digamma({0})"),
    ("gammaln lgamma", "{d} * digamma({0})"),
    ("sigmoid", "{d} * {y} * sigmoid(-{0})"),
    ("log_sigmoid", "{d} * sigmoid(-{0})"),
    ("softplus softrelu", "{d} * sigmoid({0})"),
    ("softsign", "{d} / square(1 + abs({0}))"),
    ("silu", f"{{d}} * sigmoid({{0}}) * (1 + {_NEAR} * sigmoid(-{{0}}))"),
    ("mish", f"{{d}} * (tanh(softplus({{0}})) + {_NEAR} * sigmoid({{0}}) * (1 - square(tanh(softplus({{0}})))))"),
    ("gelu gelu_erf", f"{{d}} * (normcdf({{0}}) + {_NEAR} * {_BELL})"),
    (
        "gelu_tanh",
        f"{{d}} * sigmoid({_GELU_LOGIT}) * (1 + {_NEAR} * sigmoid(-{_GELU_LOGIT}) * {_GELU_LOGIT_SLOPE})",
    ),
    (
        "smooth_l1",
        "{d} * clip({0} * {1} * {1}, -1, 1)",
        "{d} * (abs({0}) * {1} * {1} < 1 ? {1} * {0} * {0} : 1.0 / {1} / {1} / {1})",
    ),
)
_UNARY_RULES = _rules(("-", "-{d}"), ("smooth_l1", "{d} * clip({0}, -1, 1)"))
_CHOICES = ("?:", "select", "where")

# These are level wherever they have a slope.
_LEVEL = """! < <= > >= == != && || sign floor ceil trunc fix round rint nearbyint floor_divide logb ilogb lrint llrint
lround llround isnan isinf isposinf isneginf isfinite isnormal signbit equal not_equal less less_equal greater
greater_equal logical_and logical_or logical_xor logical_not"""


def _rules_for(operation: str, operands: int, text: str) -> tuple[str, ...]:
    # As in C, `sqrtf` is `sqrt`.
    for name in (operation, operation.removesuffix("f")):
        if not name or name in _LEVEL.split():  # A bitcast has no name, nor has a cast to an integer.
            return ("0",) * operands
        if operands == 1 and name in _UNARY_RULES:
            return _UNARY_RULES[name]
        if name in _RULES:
            return _RULES[name]
    raise no_backward(f"an expression that calls '{text.partition('(')[0]}'")


def _require_built_ins(rule: str, functions: str) -> None:
    for name in re.findall(r"(\w+)\(", rule) if functions else ():
        if _native.steps(f"{name}(x)", ["x"], functions)[-1][0] == "function":
            raise no_backward(f"an expression whose derivative needs the built-in '{name}', which 'functions' replaces")


class _Node(NamedTuple):
    operation: str
    text: str
    operands: list["_Node"]
    varies: bool


def _tree(expression: str, inputs: Collection[str], functions: str, by: str) -> _Node:
    stack: list[_Node] = []
    for operation, count, pattern in _native.steps(expression, list(inputs), functions):
        operands = [stack.pop() for _ in range(count)][::-1]
        text = pattern.format(*(operand.text for operand in operands))
        varies = (operation, text) == ("input", by) or any(operand.varies for operand in operands)
        stack.append(_Node(operation, text, operands, varies))
    return stack[0]


def derivative(expression: str, inputs: Collection[str], functions: str, by: str, seed: str) -> str:
    """`seed` times the derivative by the input `by`, or "" if that is 0 everywhere.

    Slopes go from the root down, so an inner function that is level stops an infinite one. An arm of a choice that is
    not taken adds nothing, even if it is NaN.
    """
    terms = []
    root = _tree(expression, inputs, functions, by)
    waiting = [(root, seed, "")] if root.varies else []
    while waiting:
        node, slope, conditions = waiting.pop()
        texts = [operand.text for operand in node.operands]
        if node.operation == "input":
            terms.append(f"({conditions}true ? {slope} : 0)" if conditions else slope)
        elif node.operation in _CHOICES:
            arms = zip(node.operands[1:], ("", "!"), strict=True)
            waiting += [(arm, slope, f"{conditions}{sign}{texts[0]} && ") for arm, sign in arms if arm.varies]
        else:
            for rule, operand in zip(_rules_for(node.operation, len(texts), node.text), node.operands, strict=False):
                if operand.varies and rule != "0":
                    _require_built_ins(rule, functions)
                    inner = slope if rule == "{d}" else f"({rule.format(*texts, d=slope, y=node.text)})"
                    waiting.append((operand, inner, conditions))
    return " + ".join(terms)
