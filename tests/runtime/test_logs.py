import json
import logging
import sys

import pytest

from tickwheel.internal.runtime.logs import set_up_logs

FORGERY = "bad\n12:00:00 error   planner    forged \x1b[31m"


@pytest.fixture
def log_with(capsys, monkeypatch):
    root = logging.getLogger()
    monkeypatch.setattr(root, "handlers", [])
    monkeypatch.setattr(root, "level", root.level)

    def log(is_terminal):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal, raising=False)
        set_up_logs("executor")
        logging.getLogger("test").warning("failed: %s", FORGERY, extra={"job_id": "abc"})
        [line] = capsys.readouterr().err.splitlines()
        return line

    return log


def test_logs_are_json_when_not_on_a_terminal(log_with):
    entry = json.loads(log_with(is_terminal=False))
    assert (entry["level"], entry["service"], entry["job_id"]) == ("warning", "executor", "abc")
    assert entry["message"] == f"failed: {FORGERY}"


def test_on_a_terminal_logs_are_text_that_users_cannot_forge_or_colour(log_with):
    line = log_with(is_terminal=True)
    assert line.endswith(r"warning executor   failed: bad\n12:00:00 error   planner    forged \x1b[31m job_id=abc")
