"""A real PostgreSQL on a loopback port, which asks for a password."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg

from tests.harness.waiting import PATIENCE
from tickwheel_cli.local import Child, free_port

PASSWORD = "s3cret-of-the-tests"
_BECOME = (
    "import os, sys; uid, gid, *command = sys.argv[1:]; "
    "os.setgroups([]); os.setgid(int(gid)); os.setuid(int(uid)); os.execv(command[0], command)"
)


class Postgres:
    def __init__(self, program):
        self._program = program.resolve()
        self.port = free_port()

    def __enter__(self):
        # pytest's own folders are closed to other users.
        self._scratch = tempfile.TemporaryDirectory(prefix="tickwheel-postgres-")
        folder, program, as_user = Path(self._scratch.name), self._program, []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            as_user = [sys.executable, "-S", "-c", _BECOME, str(nobody.pw_uid), str(nobody.pw_gid)]
            program = _within_reach(program, folder)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C", "TZ": "GMT"}
        options = ["--pgdata=data", "--username=tests", "--pwfile=password", "--auth=password", "--encoding=UTF8"]
        initdb = [*as_user, program.with_name("initdb"), *options, "--no-sync"]
        done = subprocess.run(initdb, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._child = Child("postgres", [*as_user, program, *options], cwd=folder, env=env, log_path=folder / "log")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._scratch.cleanup()

    def start(self):
        self._child.start()
        self._child.wait_until(self._answers, PATIENCE)

    def stop(self):
        """Stop without waiting for clients, whose connections break."""
        self._child.signal(signal.SIGINT)
        self._child.wait(PATIENCE)

    def url(self, name="postgres"):
        return f"postgresql://tests:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'db_{secrets.token_hex(4)}')}")
        return self.url(name)

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


def _within_reach(program, folder):
    """Root's cache is usually closed to other users, who then need a copy of the installation."""
    if all(parent.stat().st_mode & stat.S_IXOTH for parent in program.parents):
        return program
    prefix = program.parents[1]
    copy = os.link if prefix.stat().st_dev == folder.stat().st_dev else shutil.copy2
    shutil.copytree(prefix, folder / "installed", symlinks=True, copy_function=copy)
    return folder / "installed" / program.relative_to(prefix)
