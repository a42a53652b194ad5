import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from tests.cli.local.helpers import eventually, is_gone
from tickwheel.errors import SetupError
from tickwheel_cli.local import Child


def test_pid_is_the_program_itself_and_a_child_can_start_again() -> None:
    child = Child("sleeper", ["sleep", "600"])
    child.start()
    first_pid = child.pid
    eventually(lambda: psutil.Process(first_pid).name() == "sleep")
    child.kill()
    assert (child.running, child.returncode) == (False, -signal.SIGKILL)

    child.start()
    assert child.running and child.pid != first_pid
    child.signal(signal.SIGSTOP)
    child.stop()
    assert child.returncode == -signal.SIGTERM


def test_stop_kills_a_program_that_ignores_the_request(tmp_path: Path) -> None:
    child = Child("stubborn", ["sh", "-c", "trap '' TERM; echo deaf; sleep 600"], log_path=tmp_path / "log")
    child.start()
    eventually(child.log_tail)
    child.stop(timeout=0.05)
    assert child.returncode == -signal.SIGKILL


def test_frozen_child_and_its_own_children_die_with_a_killed_parent(tmp_path: Path) -> None:
    script = (
        "from tickwheel_cli.local import Child\n"
        "child = Child('tree', ['sh', '-c', 'sleep 600 & echo $$ $!; wait'])\n"
        "child.start()\n"
        "child.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout
        child, grandchild = map(int, parent.stdout.readline().split())
        psutil.Process(child).suspend()
        parent.kill()
    assert eventually(lambda: is_gone(child) and is_gone(grandchild))


def test_child_outlives_the_thread_that_started_it() -> None:
    child = Child("sleeper", ["sleep", "600"])
    starter = threading.Thread(target=child.start)
    starter.start()
    starter.join()
    child.stop()
    assert child.returncode == -signal.SIGTERM


def test_what_an_ended_program_leaves_behind_is_killed(tmp_path: Path) -> None:
    child = Child("leaver", ["sh", "-c", "sleep 600 & echo $!"], log_path=tmp_path / "log")
    child.start()
    assert child.wait() == 0
    assert eventually(lambda: is_gone(int(child.log_tail())))


def test_program_that_ends_before_it_is_ready_is_reported_with_its_log(tmp_path: Path) -> None:
    child = Child("broken", ["sh", "-c", "echo no such table >&2; exit 3"], log_path=tmp_path / "log")
    child.start()
    with pytest.raises(SetupError, match=r"(?s)broken exited with status 3 .*no such table"):
        child.wait_until(lambda: False, timeout=60)
