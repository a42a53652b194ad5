"""Reading a file that a person saved, whatever their editor did to it."""

import json
import re
from pathlib import Path

from tickwheel.errors import InvalidInput

_UNDECODABLE = "\ufffd"


def read_lines(path: str | Path) -> list[str]:
    try:
        return decode_lines(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def decode_lines(raw: bytes, source: str) -> list[str]:
    """Return the lines of UTF-8 or UTF-16 text, without a byte-order mark, line endings or trailing blanks."""
    encoding = json.detect_encoding(raw)
    lines = [line.rstrip(" \t") for line in re.split(r"\r\n|\r|\n", raw.decode(encoding, errors="replace"))]
    if raw.decode(encoding, errors="ignore").count(_UNDECODABLE) < sum(line.count(_UNDECODABLE) for line in lines):
        # An old encoding in a comment does no harm; anywhere else it would change a command or a value.
        for number, line in enumerate(lines, 1):
            if _UNDECODABLE in line and not line.lstrip().startswith("#"):
                raise InvalidInput(f"{source}:{number}: this line is not UTF-8 text; save the file as UTF-8")
    return lines
