"""Physical quantities as text."""

import numpy as np

_PREFIXES = "afpnµm"


def with_prefix(value: float, unit: str, error: float | None = None) -> str:
    """Return a quantity in a handy multiple of its unit, with as many digits as its error warrants.

    >>> with_prefix(3.456e-13, "J", 2.1e-14), with_prefix(-2.5e-8, "N"), with_prefix(1234, "Pa", 170)
    ('346 ± 21 fJ', '-25.0 nN', '1,234 ± 170 Pa')
    """
    if not np.isfinite(value):
        return ""
    size = max(abs(value), error or 0) or 1.0
    power = int(np.clip(np.log10(size) // 3, -len(_PREFIXES), 0)) if unit != "Pa" else 0
    finest = max(error or size / 10, size / 100) / 1000.0**power
    digits = max(0, 1 - int(np.floor(np.log10(finest))))
    numbers = (f"{each / 1000.0**power:,.{digits}f}" for each in (value, error) if each is not None)
    return f"{' ± '.join(numbers)} {_PREFIXES[power] if power else ''}{unit}"
