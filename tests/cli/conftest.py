import json
import secrets

import pytest
from click.testing import CliRunner

from tests.harness import ADMIN_KEY
from tickwheel_cli.main import tickwheel


class Terminal:
    """Runs a command, checks its exit status, and returns what it printed."""

    def __init__(self, url, api_key, env=()):
        self._runner = CliRunner(env={**dict(env), "TICKWHEEL_URL": url, "TICKWHEEL_API_KEY": api_key})

    def run(self, *arguments, exits=0, stdin=None):
        # With colour on, click strips no escape sequence, just as on a real terminal.
        result = self._runner.invoke(tickwheel, arguments, input=stdin, catch_exceptions=False, color=True)
        assert result.exit_code == exits, result.output
        return result

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options).output

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)


@pytest.fixture
def cli(cluster):
    return Terminal(cluster.url, ADMIN_KEY)


@pytest.fixture
def cli_for():
    return Terminal


@pytest.fixture
def name():
    """A name that no other test uses."""
    return f"n{secrets.token_hex(4)}"
