"""Running a relay as a process: waiting for rows, outlasting outages, and stopping on a signal."""

import logging
import signal
import threading
import time
from concurrent.futures import Future

from tickwheel.client.blocking import Client
from tickwheel.errors import Forbidden, RateLimited, TickwheelError, Unauthorized
from tickwheel.internal.outbox.relay import Relay
from tickwheel.internal.outbox.rows import TABLE, Rows

log = logging.getLogger("tickwheel.relay")

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0
_REMIND_SECONDS = 60
_STOP_SECONDS = 5
_RETRY_SECONDS_OF_ONE_RUN = 10


def relay_once(rows: Rows) -> None:
    """Move the rows that are there, and raise unless all of them went."""
    with Client(retry_seconds=_RETRY_SECONDS_OF_ONE_RUN) as client:
        relay = Relay(rows, client)
        while True:
            try:
                if not relay.run_once():
                    break
            except RateLimited as error:
                if error.code == "QUOTA_EXCEEDED":
                    raise
                time.sleep(error.retry_after)
    if refused := rows.count_refused():
        raise TickwheelError(_refused(refused))


def relay_until_stopped(rows: Rows, database: str) -> None:
    """Return after Ctrl-C or SIGTERM. The work is in a thread, so that a server that hangs cannot delay the stop."""
    with Client(retry_seconds=0) as client:
        stop, outcome = threading.Event(), Future[None]()

        def work() -> None:
            try:
                keep_relaying(rows, client, stop)
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=work, name="relay", daemon=True)
        log.info("relaying %s of %s to %s", TABLE, database, client.url)
        thread.start()
        try:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            outcome.result()
        except KeyboardInterrupt:
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, signal.SIG_IGN)
            stop.set()
            thread.join(_STOP_SECONDS)
            log.info("stopped")


def keep_relaying(rows: Rows, client: Client, stop: threading.Event) -> None:
    """Raises only if the API key is refused. Any other failure is logged and waited out."""
    relay, is_checked = Relay(rows, client), False
    pause, trouble, reported_at = 0.0, None, 0.0
    while not stop.wait(pause):
        try:
            if not is_checked:
                if refused := rows.count_refused():
                    log.warning("%s", _refused(refused))
                relay.check_access()
                is_checked = True
                log.info("ready")
            found_rows = relay.run_once()
        except (Unauthorized, Forbidden):
            raise
        except TickwheelError as error:
            pause = min(_LONGEST_PAUSE_SECONDS, max(_POLL_SECONDS, 2 * pause))
            if isinstance(error, RateLimited):
                pause = error.retry_after
            if trouble != error.code or time.monotonic() - reported_at > _REMIND_SECONDS:
                log.warning("cannot relay, and will try again: %s", error)
                trouble, reported_at = error.code, time.monotonic()
        else:
            pause = 0 if found_rows else _POLL_SECONDS
            if trouble and not found_rows:
                log.info("caught up")
                trouble = None


def _refused(count: int) -> str:
    return f"the planner has refused {count:,} of the rows of {TABLE}; their column `error` says why"
