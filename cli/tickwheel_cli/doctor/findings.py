"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "danger"]
_MOST_NAMED = 10


@dataclass(frozen=True)
class Finding:
    """A danger is losing or holding up jobs, or will at the next restart. A warning is a risk one may accept."""

    check: str
    level: Level
    found: str
    remedy: str | None = None


def listed(names: Sequence[str], total: int | None = None) -> str:
    rest = (total or len(names)) - len(shown := names[:_MOST_NAMED])
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
