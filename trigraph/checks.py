"""Checks for the scalar arguments that calls share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from trigraph.errors import brief
from trigraph.kernels.checks import real_number, whole_number


def damping(alpha: Any) -> float:
    number = real_number("alpha", alpha)
    if not 0 <= number < 1:
        why = " (at 1 the answer need not be unique)" if number == 1 else ""
        raise ValueError(f"alpha must be at least 0 and below 1{why}, not {alpha}")
    return number


def tolerance(tol: Any) -> float:
    if not (number := real_number("tol", tol)) > 0:
        raise ValueError(f"tol must be positive, not {tol}")
    return number


def pass_limit(max_iter: Any) -> float:
    return math.inf if max_iter is None else whole_number("max_iter", max_iter)


def check_flag(name: str, value: Any, optional: bool = False) -> None:
    if not (isinstance(value, bool | np.bool_) or (optional and value is None)):
        raise TypeError(f"{name} must be True or False, not {brief(value)}")


def check_choice(name: str, value: Any, choices: tuple[str, ...], advice: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices[:-1]))
        rule = f"{name} must be {listed} or {choices[-1]!r}, not {brief(value)}"
        raise ValueError(f"{rule}; {advice}" if advice else rule)
