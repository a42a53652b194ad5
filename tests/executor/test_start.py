"""What an executor refuses to start with."""

import sys

import pytest

from tickwheel import App, InvalidInput, SetupError
from tickwheel.internal.config_file import parse_config
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.options import Options, import_app
from tickwheel_executor.runners import open_runners
from tickwheel_executor.runners.guard import Guard

HOOK = b"handlers: {notify: {url: 'http://127.0.0.1/unused', secret_env: HOOK_SECRET}}"


async def refusal(app, config=None, error=SetupError):
    with pytest.raises(error) as caught:
        async with open_runners(
            Options(app, config=config and parse_config(config, "handlers.yaml")), Guard("e", LeaseTerms(30))
        ):
            pass
    return str(caught.value)


async def test_a_type_in_both_the_app_and_the_config_is_refused():
    app = App()
    app.handler("fetch")(lambda job: None)

    assert "both have a handler for 'fetch'" in await refusal(app, b"handlers: {fetch: {shell: 'true'}}")


async def test_a_missing_or_malformed_secret_is_refused_without_being_shown(monkeypatch):
    monkeypatch.delenv("HOOK_SECRET", raising=False)
    assert "HOOK_SECRET, which is not set" in await refusal(App(), HOOK)

    monkeypatch.setenv("HOOK_SECRET", "clé secrète")
    message = await refusal(App(), HOOK)
    assert "must be base64" in message and "secrète" not in message


async def test_having_no_handlers_is_refused():
    assert "no handlers" in await refusal(App())


async def test_an_annotation_that_cannot_be_read_is_refused():
    app = App()

    @app.handler("report")
    def report(job: "Job[Missing]"):  # noqa: F821
        pass

    assert "'Missing' is not defined" in await refusal(app, error=InvalidInput)


@pytest.mark.parametrize(
    ("source", "path", "message"),
    [
        ("", "elsewhere:app", "there is no module 'elsewhere' in"),
        ("import absent_library", "shop:app", "No module named 'absent_library'"),
        ("1 / 0", "shop.py", "ZeroDivisionError"),
        ("from tickwheel import App\nsales = App()", "shop", "no App named 'app'; did you mean shop:sales?"),
        ("app = 5", "shop:app", "shop has no App named 'app'"),
        ("from tickwheel import App\nApp().schedule('x', cron_expression='0 25 * * *')", "shop", "schedule 'x'"),
    ],
)
def test_a_bad_app_option_says_what_is_wrong(tmp_path, monkeypatch, source, path, message):
    (tmp_path / "shop.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(SetupError) as caught:
        import_app(path)

    sys.modules.pop("shop", None)
    assert str(caught.value).startswith(f"--app {path}: ") and message in str(caught.value)
