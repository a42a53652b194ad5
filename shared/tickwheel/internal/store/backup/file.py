"""A backup file is JSON Lines: a header, the records, and a last line with the SHA-256 of those before it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

import orjson
from pydantic import Field, TypeAdapter, ValidationError

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.backup.records import BACKUP_FORMATS, Header, Record, needs_format_2

_LONGEST_HEADER = 4096
_BOM = b"\xef\xbb\xbf"
_HEADER = TypeAdapter(Header)
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that only its owner can read, and that replaces `path` once it is whole and on disk."""
    if path.exists() and not path.is_file():
        raise InvalidInput(f"cannot write {path}: it is not a regular file")
    target = path.resolve()
    try:
        descriptor, partial = tempfile.mkstemp(prefix=f".{target.name[:100]}.", suffix=".partial", dir=target.parent)
        try:
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            os.replace(partial, target)
        finally:
            Path(partial).unlink(missing_ok=True)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def writing(path: Path, header: Header) -> Iterator[Callable[[Record], None]]:
    """The format is known only at the end, so a checksum is kept for each header that the file may get."""
    headers = {each: _line(header | {"tickwheel_backup": each}) for each in BACKUP_FORMATS}
    checksums, version = {each: hashlib.sha256(line) for each, line in headers.items()}, 1
    with replacing(path) as file:

        def write(record: Record) -> None:
            nonlocal version
            version = 2 if version == 2 or needs_format_2(record) else 1
            file.write(line := _line(record))
            for checksum in checksums.values():
                checksum.update(line)

        file.write(headers[1])
        yield write
        file.write(_line({"kind": "end", "sha256": checksums[version].hexdigest()}))
        file.seek(0)
        file.write(headers[version])


def _line(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


class Reader:
    """A backup file, which can be read more than once. Only a reading that reaches the end shows that it is whole."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        if not file.seekable():
            raise InvalidInput(f"{name} is read twice, so it cannot be a pipe; save it as a file")
        self._file, self.name = file, name
        self._first_line = file.readline(_LONGEST_HEADER).removeprefix(_BOM).strip()
        self._start = file.tell()
        self.header = self._read_header()

    def __iter__(self) -> Iterator[Record]:
        self._file.seek(self._start)
        # Line endings and blank lines are left out of the checksum, since copying a text file may change them.
        checksum = hashlib.sha256(self._first_line + b"\n")
        lines = ((number, line, line.strip()) for number, line in enumerate(self._file, 2) if not line.isspace())
        for number, whole, line in lines:
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                if whole.endswith(b"\n"):
                    raise self._damaged(f"line {number} is not JSON") from None
                break
            if isinstance(record, dict) and record.get("kind") == "end":
                if record.get("sha256") != checksum.hexdigest():
                    raise self._damaged("its checksum does not match, so it has changed since it was written")
                if extra := next(lines, None):
                    raise self._damaged(f"line {extra[0]} comes after its end")
                return
            checksum.update(line + b"\n")
            yield self._validate(_RECORD, record, number)
        raise InvalidInput(f"{self.name} is cut short: its last line is missing; copy it again")

    def _read_header(self) -> Header:
        try:
            header = orjson.loads(self._first_line)
            version = header["tickwheel_backup"]
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise InvalidInput(
                f"{self.name} does not start as a Tickwheel backup does; give the file as `tickwheel backup` wrote it: "
                "uncompressed, unedited and in UTF-8"
            ) from None
        if isinstance(version, int) and version not in BACKUP_FORMATS:
            raise InvalidInput(
                f"{self.name} has backup format {version!r:.20}, and this release reads formats up to "
                f"{BACKUP_FORMATS[-1]}; upgrade Tickwheel"
            )
        checked: Header = self._validate(_HEADER, header, 1)
        return checked

    def _validate(self, adapter: TypeAdapter[Any], value: Any, number: int) -> Any:
        try:
            return adapter.validate_python(value, strict=True)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"])) or "kind"
            raise self._damaged(f"line {number}, {field:.100}: {problem['msg']:.200}") from None

    def _damaged(self, why: str) -> InvalidInput:
        return InvalidInput(f"{self.name} is damaged: {why}")
