"""The folder in which `tickwheel up` keeps everything that outlives it."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from tickwheel.errors import SetupError
from tickwheel_cli.local.ports import remembered_port

# This lists names rather than "*", in case the user points --data-dir at a folder with files of their own.
_GITIGNORE = "/.gitignore\n/admin-key\n/import-log\n/kafka/\n/lock\n/ports/\n/redis/\n/restore\n/services\n"


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.redis = self.path / "redis"
        self.kafka = self.path / "kafka"
        self.admin_key_file = self.path / "admin-key"
        self.import_log = self.path / "import-log"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder if need be, and keep any other `up` out of it until the block, or the process, ends."""
        with ExitStack() as stack:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = stack.enter_context((self.path / "lock").open("a+"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                holder = (self.path / "lock").read_text().strip()
                raise SetupError(
                    f"the data folder {self.path} is in use by another `tickwheel up` (pid {holder}): "
                    "stop that one, or choose another folder with --data-dir"
                ) from None
            except OSError as error:
                raise SetupError(
                    f"cannot use the data folder {self.path} ({error.strerror}): choose another with --data-dir"
                ) from error
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            if not (gitignore := self.path / ".gitignore").exists():
                gitignore.write_text(_GITIGNORE)
            yield

    @contextmanager
    def services_held(self) -> Iterator[None]:
        """For a restore: have the running `up` stop its services until the block, or the process, ends."""
        with self._lock("restore"), self._lock("services"):
            yield

    def services_running(self) -> AbstractContextManager[None]:
        """For `up`: wait until no restore is under way, and let none begin until the block ends."""
        return self._lock("services")

    def is_restore_waiting(self) -> bool:
        with (self.path / "restore").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        with (self.path / name).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def admin_key(self) -> str:
        """Return the folder's API key, making it on first use."""
        self.admin_key_file.touch(mode=0o600)
        if not self.admin_key_file.read_text().strip():
            self.admin_key_file.write_text(f"tw_{secrets.token_hex(24)}\n")
        return self.admin_key_file.read_text().strip()

    def port_of(self, service: str) -> int:
        """Return a service's port: the same from run to run, unless something else has taken it."""
        return remembered_port(self.path / "ports" / service)
