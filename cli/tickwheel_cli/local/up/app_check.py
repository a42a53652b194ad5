"""Finding a mistaken `--app` before the user has waited for Kafka to be fetched and started.

The app is imported in a process of its own, with no servers yet. So only an error that running servers could not
prevent is reported here. Any other is left for the executor to report.
"""

import os
import subprocess
import sys
from contextlib import redirect_stdout, suppress

from tickwheel.errors import SetupError

_SECONDS = 10
_MISTAKEN = 3


def check_app(path: str, url: str) -> None:
    # With the URL, an app that makes a `Client()` as it loads finds no other cluster.
    environment = os.environ | {"TICKWHEEL_URL": url}
    with suppress(subprocess.TimeoutExpired):
        trial = subprocess.run(
            [sys.executable, "-P", "-m", __name__, path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=_SECONDS,
            check=False,
        )
        if trial.returncode == _MISTAKEN and trial.stdout:
            raise SetupError(trial.stdout.decode(errors="replace").strip())


def _try_import(path: str) -> int:
    from tickwheel_executor.options import import_app

    try:
        with redirect_stdout(sys.stderr):
            import_app(path)
    except SetupError as error:
        # With no context, the module loaded and has no such app.
        if isinstance(error.__context__, ImportError | SyntaxError | None):
            print(error, flush=True)
            return _MISTAKEN
    return 0


if __name__ == "__main__":
    os._exit(_try_import(sys.argv[1]))  # this does not wait for threads that the app has started
