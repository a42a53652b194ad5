"""Times in a query."""

import re
from typing import Annotated

from fastapi import Query

from tickwheel.errors import InvalidInput
from tickwheel.internal.timing import parse_time, to_ms

_UNESCAPED_PLUS = re.compile(r"(?<=[0-9]) (?=[0-9]{2}:[0-9]{2}$)(?<![-][0-9]{2} )")
QueryTime = Annotated[str | None, Query(json_schema_extra={"format": "date-time"})]


def query_time_ms(name: str, text: str | None) -> int | None:
    try:
        # An offset's plus sign reads as a space unless it was escaped.
        return None if text is None else to_ms(parse_time(_UNESCAPED_PLUS.sub("+", text)))
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None
