"""Turning what a command writes into its attempt's log lines and progress."""

import re
import time

from tickwheel.internal.model.attempt_log import LONGEST_LINE_BYTES, checked_progress
from tickwheel_executor.attempt import Attempt

_MARK = b"::progress "
# The fraction is from 0 to 1. A line that gets it wrong stays in the log, where its author will see it.
_PROGRESS = re.compile(rb"^%b(0*\.\d+|0+\.?|1(?:\.0*)?)(?: (.*))?\n" % _MARK, re.MULTILINE)


class CommandOutput:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._unended = b""

    def write(self, output: bytes) -> None:
        lines, newline, self._unended = (self._unended + output).rpartition(b"\n")
        if newline:
            self._keep(lines + newline)
        if len(self._unended) > LONGEST_LINE_BYTES:
            self.end_line()

    def end_line(self) -> None:
        if self._unended:
            self._keep(self._unended + b"\n")
            self._unended = b""

    def _keep(self, lines: bytes) -> None:
        if (log := self._attempt.log_of()) is None:
            return
        lines = lines.replace(b"\r\n", b"\n")
        if _MARK in lines and (reports := _PROGRESS.findall(lines)):
            fraction, message = reports[-1]
            log.set_progress(checked_progress(float(fraction), message.decode(errors="replace") or None))
            lines = _PROGRESS.sub(b"", lines)
        log.add(int(time.time() * 1000), "info", lines.split(b"\n")[:-1])
