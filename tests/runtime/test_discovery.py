import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from tickwheel.internal.runtime.discovery import RunningUp, announce, running_up
from tickwheel.internal.runtime.environment import load_settings


@pytest.fixture(autouse=True)
def state(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


def up_in(project: Path) -> RunningUp:
    project.mkdir()
    return RunningUp(
        url="http://127.0.0.1:8080",
        api_key="secret",
        redis_url="redis://127.0.0.1:6379",
        kafka_bootstrap="127.0.0.1:9092",
        namespace="tickwheel",
        data_dir=project / ".tickwheel",
        ports={"planner": 8080},
        shards=16,
    )


def test_up_is_found_only_while_announced_and_only_by_its_user(tmp_path: Path, state: Path) -> None:
    up = up_in(tmp_path / "project")
    assert running_up() is None
    with announce(up):
        assert running_up() == up
        assert [stat.S_IMODE(record.stat().st_mode) for record in state.iterdir()] == [0o600]
    assert running_up() is None


def test_record_that_no_process_holds_is_dropped(tmp_path: Path, state: Path) -> None:
    with announce(up_in(tmp_path / "project")):
        shutil.copy(next(state.iterdir()), state / "up-stale.json")
    assert running_up() is None
    assert list(state.iterdir()) == []


def test_up_under_the_working_directory_wins_over_the_newest(
    tmp_path: Path, state: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    older, newer = up_in(tmp_path / "older"), up_in(tmp_path / "newer")
    with announce(older):
        os.utime(next(state.iterdir()), (0, 0))
        with announce(newer):
            monkeypatch.chdir(tmp_path / "older")
            assert running_up() == older
            monkeypatch.chdir(state)
            assert running_up() == newer


def test_commands_beside_an_up_take_its_shard_count(tmp_path: Path) -> None:
    with announce(replace(up_in(tmp_path / "project"), shards=32)):
        assert load_settings({}).shards == 32
        assert load_settings({"TICKWHEEL_REDIS_URL": "redis://127.0.0.1:1"}).shards == 16
