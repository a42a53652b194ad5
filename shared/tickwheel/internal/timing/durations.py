"""Intervals written as `@every 1h30m`."""

import re
from fractions import Fraction

from tickwheel.errors import InvalidInput

MAX_INTERVAL_SECONDS = 3660 * 86_400

_UNIT_SECONDS: dict[str, Fraction | int] = {
    "ms": Fraction(1, 1000),
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86_400,
    "w": 604_800,
}
_PART = r" ?([0-9]+(?:\.[0-9]+)?) ?(ms|[smhdw])"


def parse_every(expression: str) -> int | None:
    """Return the seconds in a tidied `@every` expression, or None for any other expression."""
    text = expression.lower()
    if not text.startswith("@every"):
        return None
    if not re.fullmatch(f"@every(?:{_PART})+", text):
        raise InvalidInput(f"cannot read the interval {expression!r}; write it like '@every 30s' or '@every 1h30m'")
    seconds = sum(Fraction(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(_PART, text))
    if seconds != int(seconds) or not 1 <= seconds <= MAX_INTERVAL_SECONDS:
        raise InvalidInput(f"{expression!r} must come to a whole number of seconds, from 1 second to 10 years")
    return int(seconds)
