"""How clients and the CLI find a running `tickwheel up` with no settings.

Each `up` writes a record in the user's state directory, and holds a lock on it for as long as it runs. The kernel drops
the lock however the process ends, so an unlocked record is stale, whoever has its pid now.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from tickwheel.errors import SetupError

# `up` does not run on Windows, but the client does.
if sys.platform != "win32":
    import fcntl

# There is one entry for each `LocalJob` that is running. It is no context variable, since a handler may start threads.
_local_jobs: list[None] = []


@dataclass(frozen=True)
class RunningUp:
    """Where a running `tickwheel up` and its servers are. `ports` gives each service's port for health and metrics."""

    url: str
    api_key: str = field(repr=False)
    redis_url: str = field(repr=False)
    kafka_bootstrap: str
    namespace: str
    data_dir: Path
    ports: dict[str, int]
    shards: int


def running_up(data_dir: Path | None = None) -> RunningUp | None:
    """Return this user's running `up` that has `data_dir`.

    Without that, it is the newest with its data under the working directory, else the newest.
    """
    if sys.platform == "win32":
        return None
    newest_first = [up for _, up in sorted(_live_records(), key=lambda record: record[0], reverse=True)]
    if data_dir:
        return next((up for up in newest_first if up.data_dir.resolve() == data_dir.resolve()), None)
    here = Path.cwd().resolve()
    nearby = [up for up in newest_first if up.data_dir.resolve().is_relative_to(here)]
    return next(iter(nearby or newest_first), None)


@contextmanager
def keeping_away_from_up() -> Iterator[None]:
    """Keep a unit test's jobs out of the cluster that its developer happens to be running."""
    _local_jobs.append(None)
    try:
        yield
    finally:
        _local_jobs.pop()


def refuse_inside_local_job(setting: str) -> None:
    """Call this before using an `up` that nobody has named."""
    if _local_jobs:
        raise SetupError(
            "inside a LocalJob, a running `tickwheel up` is not used unless it is named: "
            f"give the handler a tickwheel.testing.FakeClient, or set {setting}"
        )


@contextmanager
def announce(up: RunningUp) -> Iterator[None]:
    """Let `running_up` find `up` until the block, or the process, ends."""
    directory = state_dir()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix="up-", dir=directory)  # mode 0600, since it holds the API key
    record = Path(f"{draft}.json")
    with open(descriptor, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(asdict(up), file, default=str)
        file.flush()
        Path(draft).rename(record)  # readers see it only once it is whole and locked
        try:
            yield
        finally:
            record.unlink(missing_ok=True)


def state_dir() -> Path:
    if chosen := os.environ.get("TICKWHEEL_STATE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "tickwheel"


def _live_records() -> Iterator[tuple[int, RunningUp]]:
    """Yield each running `up` with the time of its announcement, and delete the stale records."""
    try:
        records = list(state_dir().glob("up-*.json"))
    except OSError:
        return
    for record in records:
        # A record may vanish as its `up` stops, or come from another version of Tickwheel.
        with suppress(OSError, ValueError, KeyError, TypeError), record.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                stored = json.load(file)
                stored["data_dir"] = Path(stored["data_dir"])
                known = {each.name: stored[each.name] for each in fields(RunningUp)}
                yield record.stat().st_mtime_ns, RunningUp(**known)
            else:
                record.unlink()
