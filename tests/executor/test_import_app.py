"""What an executor says of an app that it cannot import."""

import sys

import pytest

from tickwheel import SetupError
from tickwheel_executor.options import import_app


@pytest.mark.parametrize(("source", "cause"), [("def broken(:", "SyntaxError"), ("1 / 0", "ZeroDivisionError")])
def test_the_traceback_has_only_the_apps_own_frames(tmp_path, monkeypatch, source, cause):
    (tmp_path / "broken_app.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    with pytest.raises(SetupError, match=cause) as failure:
        import_app("broken_app:app")

    [frame] = [line for line in str(failure.value).splitlines() if line.lstrip().startswith("File ")]
    assert "broken_app.py" in frame
