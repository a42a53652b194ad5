"""What to do about a clash: which schedule to move, to when, and where that gap ends."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from tickwheel.internal.store.events.counters import MINUTE_MS
from tickwheel.internal.timing.instants import to_local, to_ms
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.free_times import Gap, KeyYear
from tickwheel_planner.insight.forecast.key_plan import Clash, KeyPlan, retry_delay_ms
from tickwheel_planner.insight.forecast.runs import Timeline

_NO_FREE_TIME = "No free time was found: space the runs out, raise key_limit, or use separate keys."
# A key's runs are worked out once, and then searched for each of its findings. Both have a budget.
_MOST_OF_A_KEY, _MOST_WORKED_OUT, _MOST_SEARCHED = 12_000, 40_000, 150_000


class Advice(NamedTuple):
    text: str
    free_ms: int | None = None
    until_ms: int | None = None
    move: str | None = None


class Adviser:
    def __init__(self, plans: Mapping[str, KeyPlan], firsts: Sequence[Clash], from_ms: int, is_sample: bool) -> None:
        """`firsts` has the first clash of each finding."""
        self._plans, self._from_ms, self._is_sample = plans, from_ms, is_sample
        self._years: dict[str, KeyYear] = {}
        keys = {clash.run.timeline.key for clash in firsts}
        self._most_runs = min(
            _MOST_OF_A_KEY, _MOST_WORKED_OUT // (len(keys) or 1), _MOST_SEARCHED // (len(firsts) or 1)
        )

    def on_collision(self, clash: Clash) -> Advice:
        timeline = clash.run.timeline
        if clash.other.timeline is timeline:
            spacing = words.span(timeline.hold_ms / timeline.limit)
            text = f"Leave at least {spacing} between its runs, or raise key_limit."
            return Advice(text, max(clash.other.end_ms, clash.at_ms), move=timeline.name)
        year = self._year(clash)
        for with_retries in (True, False):
            for start_ms, moved in (clash.run, clash.other):
                # A schedule is written without its jitter.
                due_ms = start_ms - moved.schedule.plan.jitter_ms
                for grain_ms in _grains(due_ms):
                    if gap := year.gap_for_runs(moved, start_ms, grain_ms, with_retries=with_retries):
                        free_ms, until_ms = _within_a_day(due_ms, gap, grain_ms, moved.zone)
                        text = (
                            f"Move {moved.name!r} {words.span(gap.least_ms)} later, "
                            f"to {time_beside(free_ms, due_ms, moved.zone)} {moved.zone}. "
                        )
                        text += self._extent(year, moved, free_ms, until_ms, with_retries)
                        return Advice(text, free_ms, until_ms, moved.name)
        return Advice(_NO_FREE_TIME)

    def on_retry(self, clash: Clash) -> Advice:
        (start_ms, moved), _, at_ms, retry = clash
        year = self._year(clash)
        for grain_ms in _grains(at_ms):
            if gap := year.gap_for_retry(moved, start_ms, at_ms, grain_ms):
                free_ms, until_ms = _within_a_day(at_ms, gap, grain_ms, moved.zone)
                delay = words.span(retry_delay_ms(moved, retry) + gap.least_ms)
                text = (
                    f"Give {moved.name!r} a delay of {delay} before that retry, "
                    f"which moves it to {time_beside(free_ms, start_ms, moved.zone)}. "
                )
                return Advice(text + self._extent(year, moved, free_ms, until_ms, True), free_ms, until_ms, moved.name)
        return Advice(_NO_FREE_TIME)

    def _year(self, clash: Clash) -> KeyYear:
        key = clash.run.timeline.key
        if key not in self._years:
            # A busy key's runs would use up the budget before they reached the clash.
            timelines = self._plans[key].timelines
            is_busy = sum(timeline.total for timeline in timelines) > self._most_runs
            self._years[key] = KeyYear(timelines, clash.run.start_ms if is_busy else self._from_ms, self._most_runs)
        return self._years[key]

    def _extent(self, year: KeyYear, moved: Timeline, free_ms: int, until_ms: int, with_retries: bool) -> str:
        starts = (
            f"Any start from then to {words.time_of_day(until_ms, moved.zone)}"
            if until_ms > free_ms
            else "The gap fits just that start, which"
        )
        others = "the sampled schedules of its key" if self._is_sample else "the key's other schedules"
        retries = " and their retries" if with_retries else ", but not of retries"
        reach = f", as far as {words.moment(year.until_ms, moved.zone)}" if year.until_ms else ""
        return f"{starts} is clear of {others}{retries}{reach}."


def time_beside(at_ms: int, beside_ms: int, zone: str) -> str:
    """Format a time of day, with its weekday if it is not on the same day as `beside_ms`."""
    local, hour = to_local(at_ms, zone), words.time_of_day(at_ms, zone)
    return hour if local.date() == to_local(beside_ms, zone).date() else f"{local:%A} {hour}"


def _grains(at_ms: int) -> tuple[int, ...]:
    """What is on the minute stays so if it can, since five fields of cron cannot say seconds."""
    return (1000,) if at_ms % MINUTE_MS else (MINUTE_MS, 1000)


def _within_a_day(at_ms: int, gap: Gap, grain_ms: int, zone: str) -> tuple[int, int]:
    """Return the gap's first and last start. It ends before midnight, past which a schedule's days would change too."""
    free_ms = at_ms + gap.least_ms
    midnight = to_local(free_ms, zone).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
    return free_ms, max(free_ms, min(at_ms + gap.most_ms, to_ms(midnight) - grain_ms))
