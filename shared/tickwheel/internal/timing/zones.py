"""Time zones by name, read from the tzdata package so that every host has the same rules."""

import re
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from tickwheel.errors import InvalidInput

# The database does not list these abbreviations. Each has the zones that people mean by it.
_ABBREVIATIONS = {
    "AEST": "Australia/Sydney or Australia/Brisbane",
    "BST": "Europe/London or Asia/Dhaka",
    "CDT": "America/Chicago",
    "CEST": "Europe/Berlin or Europe/Paris",
    "CST": "America/Chicago, Asia/Shanghai or America/Havana",
    "EDT": "America/New_York",
    "IST": "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem",
    "JST": "Asia/Tokyo",
    "KST": "Asia/Seoul",
    "MDT": "America/Denver",
    "PDT": "America/Los_Angeles",
    "PST": "America/Los_Angeles or Asia/Manila",
}
_WITHOUT_DAYLIGHT_SAVING = {"EST": "America/New_York", "MST": "America/Denver"}


@cache
def _names_by_lower_case() -> dict[str, str]:
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): name for name in names if name != "Factory"}


def canonical_zone(name: str) -> str:
    """Return the IANA spelling of a zone. A link keeps its own name: Europe/Oslo does not become Europe/Berlin."""
    typed = name.strip()
    known = _names_by_lower_case().get(typed.lower().replace(" ", "_"))
    if known is None:
        raise InvalidInput(_explain_unknown(typed[:64]))
    return known


def _explain_unknown(typed: str) -> str:
    if meant := _ABBREVIATIONS.get(typed.upper()):
        kind = "an ambiguous abbreviation" if " or " in meant else "an abbreviation"
        return f"{typed!r} is {kind}, not a time zone; use an IANA name such as {meant}"
    names = _names_by_lower_case()
    city = "/" + typed.lower().replace(" ", "_").rpartition("/")[2]
    close = [name for name in names if name.endswith(city)] or get_close_matches(typed.lower(), names, 1, 0.87)
    advice = f"did you mean {names[close[0]]}?" if close else "use an IANA name such as Asia/Tokyo or America/New_York"
    return f"unknown time zone {typed!r}; {advice}"


def load_zone(name: str) -> ZoneInfo:
    """Return the rules of a zone. Use this in place of `ZoneInfo(name)`, which prefers the host's files."""
    return _read_zone(canonical_zone(name))


@cache
def _read_zone(name: str) -> ZoneInfo:
    with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as rules:
        return ZoneInfo.from_file(rules, key=name)


def zone_warnings(name: str) -> list[str]:
    if meant := _WITHOUT_DAYLIGHT_SAVING.get(name):
        return [f"{name} is a fixed offset with no daylight saving; to follow local clocks use a name such as {meant}"]
    if match := re.fullmatch(r"Etc/GMT([+-])([1-9]\d?)", name):
        sign, side = ("-", "behind") if match[1] == "+" else ("+", "ahead of")
        return [
            f"{name} is UTC{sign}{int(match[2]):02}:00, {side} UTC: the sign in Etc/ names is reversed, "
            "and they have no daylight saving; a city's name such as Asia/Tokyo is safer"
        ]
    return []
