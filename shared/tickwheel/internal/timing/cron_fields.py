"""The grammar of one cron field: numbers, names, lists, ranges and steps."""

import re
from dataclasses import dataclass

from tickwheel.errors import InvalidInput

_ITEM = re.compile(r"(?:\*|(?P<first>[0-9A-Z]+)(?:-(?P<last>[0-9A-Z]*))?)(?:/(?P<step>[0-9]*))?")


@dataclass(frozen=True, slots=True)
class CronField:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def items(self, text: str) -> list[str]:
        items = text.upper().split(",")
        if "" in items:
            raise InvalidInput(f"the {self.label} field {text!r} has an empty list item; remove the extra comma")
        return items

    def values(self, text: str) -> tuple[int, ...]:
        return tuple(sorted({value for item in self.items(text) for value in self.expand(item)}))

    def expand(self, item: str) -> list[int]:
        """Return the values of one list item. A range that runs backwards wraps, and its step carries across."""
        match = _ITEM.fullmatch(item)
        if match is None:
            raise InvalidInput(
                f"cannot read {item!r} in the {self.label} field; "
                f"use *, a value ({self._choices}), a list (1,5), a range (1-5) or a step (*/5)"
            )
        if match["last"] == "":
            raise InvalidInput(f"the range {item!r} in the {self.label} field has no end; add one after the '-'")
        if match["step"] is not None and not int(match["step"] or 0):
            raise InvalidInput(f"the step in {item!r} in the {self.label} field must be 1 or more, as in */5")

        first = self.value(match["first"]) if match["first"] else self.low
        if match["last"]:
            last = self.value(match["last"])
        else:
            last = first if match["first"] and not match["step"] else self.high
        if last < first:
            last += self.size
        return [self.wrap(value) for value in range(first, last + 1, int(match["step"] or 1))]

    def value(self, word: str) -> int:
        if word.isascii() and word.isdigit():
            if not self.low <= int(word) <= self._highest_number:
                raise InvalidInput(f"{self.label} {word} is out of range; use {self._choices}")
            return int(word)
        for number, name in enumerate(self.names, self.low):
            if len(word) >= 3 and name.upper().startswith(word):
                return number
        raise InvalidInput(f"unknown {self.label} {word!r}; use {self._choices}")

    def wrap(self, value: int) -> int:
        return (value - self.low) % self.size + self.low

    @property
    def _highest_number(self) -> int:
        return 7 if self is WEEKDAY else self.high  # Sunday has two numbers.

    @property
    def _choices(self) -> str:
        numbers = f"{self.low}-{self._highest_number}"
        return f"{numbers} or {self.names[0][:3].upper()}-{self.names[-1][:3].upper()}" if self.names else numbers


_MONTHS = "January February March April May June July August September October November December"

SECOND = CronField("second", 0, 59)
MINUTE = CronField("minute", 0, 59)
HOUR = CronField("hour", 0, 23)
MONTH_DAY = CronField("day of month", 1, 31)
MONTH = CronField("month", 1, 12, tuple(_MONTHS.split()))
WEEKDAY = CronField("weekday", 0, 6, ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"))
