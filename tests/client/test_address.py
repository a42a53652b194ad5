"""Where a client connects, and what it gives away."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from tickwheel import AsyncClient, Client, SetupError
from tickwheel.client.address import Address, find_address
from tickwheel.internal.runtime.discovery import RunningUp, announce

UP = Address("http://127.0.0.1:18080", "key-of-up")
OTHER_URL = "http://127.0.0.1:18081"


@pytest.fixture(autouse=True)
def empty_environment(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path))
    for name in ("URL", "API_KEY", "ADMIN_KEY"):
        monkeypatch.delenv(f"TICKWHEEL_{name}", raising=False)


@pytest.fixture
def up(tmp_path: Path) -> Iterator[None]:
    with announce(RunningUp(UP.url, UP.api_key, "", "", "tickwheel", tmp_path, {}, 16)):
        yield


@pytest.mark.usefixtures("up")
def test_arguments_come_before_the_environment_and_that_before_up(monkeypatch: pytest.MonkeyPatch) -> None:
    assert find_address(None, None) == UP

    monkeypatch.setenv("TICKWHEEL_URL", f"{OTHER_URL}/api/v1/")
    monkeypatch.setenv("TICKWHEEL_ADMIN_KEY", "admin")
    assert find_address(None, None) == Address(OTHER_URL, "admin")

    monkeypatch.setenv("TICKWHEEL_API_KEY", "tenant\n")
    assert find_address(None, None) == Address(OTHER_URL, "tenant")
    assert find_address(UP.url, "given") == Address(UP.url, "given")


@pytest.mark.usefixtures("up")
def test_the_key_of_up_goes_only_to_up() -> None:
    assert find_address("http://localhost:18080/", None) == UP
    with pytest.raises(SetupError, match="set TICKWHEEL_API_KEY"):
        find_address(OTHER_URL, None)


def test_with_nothing_to_go_on_the_error_says_what_to_do() -> None:
    with pytest.raises(SetupError, match=r"tickwheel up.*TICKWHEEL_URL"):
        Client()


@pytest.mark.parametrize(
    ("url", "api_key"),
    [
        (OTHER_URL, "hush\nhush"),
        (OTHER_URL, "hush\N{SNOWMAN}"),
        ("http://user:hush@127.0.0.1:18081", "key"),
        ("127.0.0.1:18081", "hush"),
        ("http://127.0.0.1:hush", "key"),
    ],
)
def test_a_bad_url_or_key_is_refused_without_being_quoted(url: str, api_key: str) -> None:
    with pytest.raises(SetupError) as caught:
        Client(url, api_key)
    assert "hush" not in str(caught.value)


def test_repr_shows_the_url_and_not_the_key() -> None:
    assert repr(Client(OTHER_URL, "hush")) == f"Client('{OTHER_URL}')"
    assert "hush" not in repr(find_address(OTHER_URL, "hush"))


def test_both_clients_have_the_same_methods_and_the_manual_names_each() -> None:
    methods = {name for name in vars(Client) if not name.startswith("_")}
    manual = (Path(__file__).parents[2] / "docs" / "client.md").read_text()

    assert methods == {name for name in vars(AsyncClient) if not name.startswith("_")}
    assert [name for name in methods if f"`{name}`" not in manual and f"`{name}()`" not in manual] == []


def test_making_a_client_loads_no_server_code() -> None:
    program = f"import sys; from tickwheel import Client; Client('{OTHER_URL}', 'key'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())

    assert "httpx" in loaded
    heavy = {"redis", "confluent_kafka", "aiokafka", "fastapi", "croniter", "uvloop", "prometheus_client", "pydantic"}
    assert loaded & heavy == set()
