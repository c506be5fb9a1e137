"""Tests of the single numbers that users give."""

import math
from numbers import Real
from typing import Any


def is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_positive(value: Any) -> bool:
    return is_finite(value) and value > 0
