"""Judging a run from its ledgers alone. Nothing here imports Tickwheel; an import contract sees to that."""

from collections.abc import Callable, Iterator

from loadtest.chaos.checker import jobs, keys, occurrences
from loadtest.chaos.checker.history import History
from loadtest.chaos.ledger import Trouble


def no_manual_restart(history: History) -> Iterator[str]:
    return (trouble.what for trouble in history.notes.of(Trouble))


CHECKS: dict[str, Callable[[History], Iterator[str]]] = {
    "Nothing accepted is lost": jobs.nothing_accepted_is_lost,
    "Never early": jobs.never_early,
    "Done is done": jobs.done_is_done,
    "One owner": jobs.one_owner,
    "Keys exclude": keys.keys_exclude,
    "One job per occurrence": occurrences.one_job_per_occurrence,
    "Ordered keys keep order": keys.ordered_keys_keep_order,
    "No manual restart": no_manual_restart,
}


def check(history: History) -> dict[str, list[str]]:
    """Return the violations of each promise that was broken."""
    return {name: found for name, violations in CHECKS.items() if (found := list(violations(history)))}
