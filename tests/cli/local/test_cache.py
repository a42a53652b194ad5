import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cli.local.helpers import eventually
from tickwheel.errors import SetupError
from tickwheel_cli.local import free_port
from tickwheel_cli.local.cache import cached
from tickwheel_cli.local.redis_server import redis_program


@pytest.fixture(autouse=True)
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("TICKWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TICKWHEEL_CONDA_MIRROR", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path / "cache"


def directories_in(cache: Path) -> list[Path]:
    return [path for path in cache.iterdir() if path.is_dir()]


def fake_server(directory: Path, name: str, version: str) -> Path:
    program = directory / name
    program.write_text(f"#!/bin/sh\necho 'Server v={version} sha=0'\n")
    program.chmod(0o755)
    return program


def test_interrupted_install_leaves_nothing(cache: Path) -> None:
    def interrupted(staging: Path) -> None:
        staging.mkdir()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("tool", interrupted)
    assert directories_in(cache) == []


def test_remains_of_a_killed_install_are_not_used(cache: Path) -> None:
    (cache / "tool.partial" / "tool" / "half").mkdir(parents=True)
    assert list(cached("tool", Path.mkdir).iterdir()) == []


def test_concurrent_installs_build_once(cache: Path, capsys: pytest.CaptureFixture[str]) -> None:
    builds = []

    def build_while_the_other_waits(staging: Path) -> None:
        builds.append(staging)
        eventually(lambda: "Waiting" in capsys.readouterr().err)
        staging.mkdir()

    with ThreadPoolExecutor() as pool:
        entries = list(pool.map(cached, ["tool"] * 2, [build_while_the_other_waits] * 2))
    assert entries == [cache / "tool"] * 2
    assert len(builds) == 1


def test_failed_download_names_the_ways_out(cache: Path) -> None:
    with pytest.raises(SetupError, match=r"download redis-server .*127\.0\.0\.1.*TICKWHEEL_CONDA_MIRROR.*on PATH"):
        redis_program()
    assert directories_in(cache) == []


def test_missing_extra_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(SetupError, match=r"pip install '\.\[local\]'"):
        redis_program()


def test_old_redis_on_path_is_passed_over(tmp_path: Path) -> None:
    fake_server(tmp_path, "redis-server", "6.2.14")
    valkey = fake_server(tmp_path, "valkey-server", "8.1.0")
    assert redis_program() == valkey
