"""Judging a run from its ledgers alone. Nothing here imports Tickwheel; an import contract sees to that."""

from collections.abc import Callable, Iterator

from loadtest.chaos.checker import dependants, jobs, journal, keys, occurrences, services, waits
from loadtest.chaos.checker.history import History

Checks = dict[str, Callable[[History], Iterator[str]]]

CHECKS: Checks = {
    "Nothing accepted is lost": jobs.nothing_accepted_is_lost,
    "Never early": jobs.never_early,
    "Done is done": jobs.done_is_done,
    "One owner": jobs.one_owner,
    "Keys exclude": keys.keys_exclude,
    "One job per occurrence": occurrences.one_job_per_occurrence,
    "Ordered keys keep order": keys.ordered_keys_keep_order,
    "No manual restart": services.no_manual_restart,
    "No false alarm of lost data": services.no_false_alarm,
    "Keys keep their rates": keys.keys_keep_their_rates,
    "A debounce runs its last submit": keys.a_debounce_runs_its_last_submit,
    "A dependant starts only after its dependencies, and is released once": dependants.dependants_start_after_and_once,
    "No wait is left hanging": waits.no_wait_is_left_hanging,
}
# These hold although Redis loses its data, if it is then rebuilt.
JOURNAL_CHECKS: Checks = {
    "No acknowledged job is lost": journal.no_job_is_lost,
    "No acknowledged change is lost": journal.no_change_is_lost,
    "No due time is lost": journal.no_due_time_is_lost,
    "Only the last two seconds run again": journal.only_recent_work_runs_again,
    "A job with max_lost_leases 0 starts once": jobs.jobs_that_run_once_do,
    "Never early": jobs.never_early,
    "No manual restart": services.no_manual_restart,
}


def check(history: History, checks: Checks = CHECKS) -> dict[str, list[str]]:
    """Return the violations of each promise that was broken."""
    return {name: found for name, violations in checks.items() if (found := list(violations(history)))}
