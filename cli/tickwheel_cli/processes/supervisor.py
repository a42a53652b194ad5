"""Restarting children that die."""

from collections.abc import Callable
from dataclasses import dataclass

from tickwheel_cli.local.child import Child

_FIRST_DELAY_SECONDS = 0.5
_LONGEST_DELAY_SECONDS = 30.0
# A child that ran this long was healthy, so its death starts the backoff afresh.
_HEALTHY_SECONDS = 30.0


@dataclass
class _Watched:
    child: Child
    started_at: float
    delay: float = 0
    restart_at: float | None = None


class Supervisor:
    """Keeps children running, waiting twice as long after each early death. Times are monotonic seconds."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._watched: list[_Watched] = []

    def watch(self, child: Child, now: float) -> None:
        self._watched.append(_Watched(child, started_at=now))

    def run_once(self, now: float) -> list[Child]:
        """Note new deaths, and restart and return the children whose wait is over."""
        restarted = []
        for watched in self._watched:
            if watched.child.running:
                continue
            if watched.restart_at is None:
                self._plan_restart(watched, now)
            elif now >= watched.restart_at:
                watched.child.start()
                watched.started_at, watched.restart_at = now, None
                restarted.append(watched.child)
        return restarted

    def _plan_restart(self, watched: _Watched, now: float) -> None:
        if now - watched.started_at >= _HEALTHY_SECONDS:
            watched.delay = 0
        watched.delay = min(max(watched.delay * 2, _FIRST_DELAY_SECONDS), _LONGEST_DELAY_SECONDS)
        watched.restart_at = now + watched.delay
        child = watched.child
        log = f" (its log is {child.log_path})" if child.log_path else ""
        self._say(f"{child.name} {child.ending}{log}; restarting it in {watched.delay:g} s")
