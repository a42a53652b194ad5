"""A `LocalJob`'s log and progress, and through them the rules for which records are kept."""

import asyncio
import gc
import logging
from decimal import Decimal

import pytest

from tickwheel import App, InvalidInput
from tickwheel.testing import LocalJob

log = logging.getLogger(__name__)


def job_of(handler):
    app = App()
    app.handler("job")(handler)
    return LocalJob(app, "job")


def kept(handler):
    (job := job_of(handler)).run()
    return [line.message for line in job.logs]


async def test_each_attempt_has_its_lines_and_nothing_outside_the_handler_is_kept():
    async def mail(job):
        log.info("attempt %d", job.attempt)
        if job.attempt == 1:
            job.progress(0.4, "rendering")
        await job.sleep("nap", 60)
        await asyncio.to_thread(log.error, "sent")

    job = job_of(mail)
    assert (job.logs, job.progress) == ([], None)
    await job.run_async()
    log.warning("the test's own")

    found = [(line.number, line.attempt, line.level, line.message) for line in job.logs]
    assert found == [(1, 1, "info", "attempt 1"), (2, 2, "info", "attempt 2"), (3, 2, "error", "sent")]
    assert (job.progress.fraction, job.progress.message) == (0.4, "rendering")


def test_the_roots_level_decides_only_what_is_printed_and_a_loggers_own_level_holds(caplog):
    quiet, loud = logging.getLogger("quiet-library"), logging.getLogger("loud-library")
    quiet.setLevel(logging.WARNING)
    loud.setLevel(logging.DEBUG)
    loud.propagate = False

    def handler(job):
        log.debug("too low")
        log.info("not printed")
        log.warning("printed", extra={"type": "the app's own"})
        quiet.getChild("part").info("silenced")
        loud.debug("asked for")

    assert kept(handler) == ["not printed", "printed", "asked for"]
    assert [(each.message, each.type, each.attempt) for each in caplog.records] == [("printed", "the app's own", 1)]
    assert not log.isEnabledFor(logging.INFO)


def test_what_a_filter_drops_or_masks_is_not_kept(monkeypatch):
    def mask(record):
        record.msg = record.msg.replace("hunter2", "***")

    (masking := logging.Handler()).addFilter(mask)
    monkeypatch.setattr(log, "handlers", [masking])
    monkeypatch.setattr(log, "filters", [lambda record: "noise" not in record.msg])

    def handler(job):
        log.warning("noise")
        log.warning("password hunter2")

    assert kept(handler) == ["password ***"]


def test_a_record_factory_masks_even_what_is_not_printed(monkeypatch):
    def masked(*args, **kwargs):
        record = logging.LogRecord(*args, **kwargs)
        record.msg, record.args = record.getMessage().replace("hunter2", "***"), ()
        return record

    monkeypatch.setattr(logging, "_logRecordFactory", masked)
    assert kept(lambda job: log.info("password %s", "hunter2")) == ["password ***"]


def test_a_traceback_is_kept_and_no_odd_record_fails_the_job():
    def handler(job):
        log.info("%d", "not a number")
        log.info("name \udcff")
        try:
            raise KeyError("colour")
        except KeyError:
            log.exception("it broke")

    mistake, name, trace = kept(handler)

    assert mistake.startswith(f"[the log call at {__file__}:") and name == r"name \udcff"
    assert trace.startswith("it broke\nTraceback") and trace.endswith("KeyError: 'colour'")


def test_another_jobs_forgotten_task_and_the_clusters_own_troubles_are_not_kept():
    async def handler(job):
        asyncio.get_running_loop().create_future().set_exception(ValueError("forgotten"))
        gc.collect(0)
        logging.getLogger("tickwheel.internal.runtime.loops").warning("Redis at 10.0.0.7 is unavailable")

    assert kept(handler) == []


@pytest.mark.parametrize("fraction", [40, -0.1, float("nan"), "0.4", None])
def test_progress_that_is_no_fraction_is_refused(fraction):
    with pytest.raises(InvalidInput, match="a fraction from 0 to 1"):
        job_of(lambda job: job.progress(fraction)).run()


@pytest.mark.parametrize(("fraction", "stored"), [(0, 0), (Decimal("0.5"), 0.5), (1.0000000000000002, 1)])
def test_any_number_from_0_to_1_will_do_and_a_long_message_is_cut(fraction, stored):
    (job := job_of(lambda job: job.progress(fraction, "x" * 9999))).run()
    assert (job.progress.fraction, len(job.progress.message)) == (stored, 500)
