"""Arithmetic on parameters, such as `{ formula = "2 * sqrt(log(n) / m)" }`. It runs no code."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import simpleeval

from sparsesweep.core.errors import unknown
from sparsesweep.experiment.parameters import snapped

MAX_LENGTH = 500
EXACT_POWERS = 2**63  # a larger power of integers is left as a float
CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_SYNTAX = (
    ast.Constant,
    ast.Name,
    ast.Call,
    ast.IfExp,
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.Compare,
)


def _rounding(function: Callable[[float], int]) -> Callable[[float], int]:
    """ceil(0.07 * 100) is 7, whichever way the product's last bit fell."""

    def rounded(x: float, *digits: int) -> int:
        if digits:
            raise ValueError("rounding takes one number, as in round(10 * x) / 10")
        return function(snapped(x))

    return rounded


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        for word in (operand for operand in operands if not isinstance(operand, int | float)):
            raise ValueError(f"{word!r} is not a number")
        return function(*operands)

    return checked


def _power(base: float, exponent: float) -> float:
    rough = math.pow(base, exponent)  # overflows at once, where integers would run away
    return base**exponent if 1 < abs(rough) < EXACT_POWERS else rough


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos")},
    **{f.__name__: _rounding(f) for f in (math.ceil, math.floor, int)},
    "round": _rounding(lambda x: math.floor(x + 0.5)),
    **{f.__name__: _of_numbers(f) for f in (min, max, abs)},
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LOGIC = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Not)
_OPERATORS = {kind: _of_numbers(function) for kind, function in _ARITHMETIC.items()}
_OPERATORS |= {kind: simpleeval.DEFAULT_OPERATORS[kind] for kind in _LOGIC}


class Formula:
    def __init__(self, given: Mapping[str, Any], parameters: Collection[str]) -> None:
        self.text = given["formula"]
        if len(given) > 1 or not isinstance(self.text, str):
            raise ValueError('a formula is written { formula = "m / 2" }, with no other key')
        if len(self.text) > MAX_LENGTH:
            raise ValueError(f"a formula has at most {MAX_LENGTH} characters")
        try:
            self._tree = ast.parse(self.text.strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"cannot read the formula {self.text!r}") from None
        nodes = list(ast.walk(self._tree))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        names = []
        for node in nodes:
            if isinstance(node, ast.BitXor):
                raise ValueError("write a power with **, not ^")
            if node in called and ast.unparse(node) not in FUNCTIONS:
                raise unknown("function", ast.unparse(node), FUNCTIONS)
            if not isinstance(node, (*_SYNTAX, *_OPERATORS, ast.boolop, ast.Load)):
                raise ValueError(f"{self.text!r} is not plain arithmetic on parameters")
            if isinstance(node, ast.Name) and node not in called:
                if node.id not in (*parameters, *CONSTANTS):
                    raise unknown("name in the formula", node.id, [*parameters, *CONSTANTS])
                names.append(node.id)
        self.reads = [name for name in parameters if name in names]
        self._evaluator = simpleeval.SimpleEval(_OPERATORS, FUNCTIONS)

    def __call__(self, *values: Any) -> Any:
        """The formula's value, given those of the parameters that it `reads`."""
        self._evaluator.names = CONSTANTS | dict(zip(self.reads, values, strict=True))
        try:
            return self._evaluator.eval(self.text, self._tree)
        except (ArithmeticError, TypeError, RecursionError, simpleeval.InvalidExpression) as error:
            raise ValueError(str(error)) from None
