"""Countries' holidays and weekends, from the `holidays` package, which is slow to import and so loaded on demand."""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from tickwheel.errors import InvalidInput


class DaysOff(NamedTuple):
    holidays: Mapping[date, str]
    weekends: frozenset[date]


@lru_cache(maxsize=1024)
def canonical_region(typed: str) -> str:
    """Return a country or subdivision as its ISO 3166 code, such as JP or US-CA."""
    import holidays
    from holidays.registry import COUNTRIES

    country, _, subdivision = typed.strip().partition("-")
    codes = {alias.upper(): aliases[1] for aliases in COUNTRIES.values() for alias in aliases}
    code = codes.get(country.upper().replace(" ", ""))
    if code is None:
        raise InvalidInput(f"no holidays are known for {typed!r}; use a country code such as JP, or US-CA for a state")
    if not subdivision:
        return code
    known = {name.upper(): name for name in holidays.country_holidays(code).subdivisions}
    if subdivision.upper() not in known:
        choices = f" or one of its subdivisions: {', '.join(known.values())}" if known else ""
        raise InvalidInput(f"{code} has no subdivision {subdivision!r}; use {code}{choices}")
    return f"{code}-{known[subdivision.upper()]}"


@lru_cache(maxsize=1024)
def days_off(region: str, year: int) -> DaysOff:
    """Return one year's days off.

    They are copied out, because the package's objects change as they are read and cannot be shared by threads.
    """
    import holidays

    country, _, subdivision = region.partition("-")
    # Without a language, names would follow the host's locale.
    table = holidays.country_holidays(country, subdiv=subdivision or None, years=year, language="en_US")
    days = map(date.fromordinal, range(date(year, 1, 1).toordinal(), date(year + 1, 1, 1).toordinal()))
    weekends = frozenset(day for day in days if table.is_weekend(day) and day not in table.weekend_workdays)
    return DaysOff(dict(table), weekends)
