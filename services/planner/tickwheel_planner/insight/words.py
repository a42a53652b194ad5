"""Times, spans and lists as they read in a sentence."""

from collections.abc import Sequence

from tickwheel.internal.timing.instants import to_local

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_LONGEST_QUOTE = 300


def span(ms: float) -> str:
    """Format a length of time with two units at most, as in 2 h 5 min."""
    if ms < 1000:
        return f"{max(0, round(ms))} ms"
    if ms < 10_000:
        return f"{round(ms / 1000, 1):g} s"
    seconds, parts = round(ms / 1000), list[tuple[int, str]]()
    for unit, size in _UNITS:
        amount, seconds = divmod(seconds, size)
        if amount or parts:
            parts.append((amount, unit))
    return " ".join(f"{amount} {unit}" for amount, unit in parts[:2] if amount)


def time_of_day(at_ms: int, zone: str) -> str:
    return f"{to_local(at_ms, zone):%H:%M:%S}".removesuffix(":00")


def moment(at_ms: int, zone: str) -> str:
    return f"{to_local(at_ms, zone):%a %Y-%m-%d} {time_of_day(at_ms, zone)} {zone}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int = 3) -> str:
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clause(text: str | None) -> str:
    """Shorten an error or a reason, so that it can end a sentence."""
    line = " ".join((text or "no reason was recorded").split()).rstrip(".")
    return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + ".."
