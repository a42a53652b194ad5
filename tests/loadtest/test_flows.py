"""The workflow benchmarks' checks and verdicts can fail."""

import pytest

from loadtest.compare.results import Result, Results
from loadtest.compare.rounds import plan_sessions
from loadtest.compare.targets import TARGETS, judge
from loadtest.harness.checks import Start
from loadtest.harness.flows import Flows, FlowTally

FAN, CHAINS = Flows("fan", 1, 4), Flows("chain", 2, 2)
# Each row has a member's number, the sum of the results that it was given, and its start time.
PARTS = [(10, 0, 101), (11, 0, 102), (12, 0, 103)]
HEADS = [(10, 0, 101), (12, 0, 102)]


@pytest.mark.parametrize(
    ("flows", "rows", "faults"),
    [
        (FAN, [*PARTS, (13, 36, 104)], []),
        (FAN, [*PARTS, (13, 25, 104)], ["1 given the wrong results"]),
        (FAN, [*PARTS, (13, 36, 102.5)], ["1 before a dependency"]),
        (FAN, [*PARTS[1:], (13, 36, 104)], ["1 lost", "1 before a dependency"]),
        (FAN, [*PARTS, (13, 36, 104), (13, 36, 105)], ["1 doubled"]),
        (FAN, PARTS, ["1 lost"]),
        (CHAINS, [*HEADS, (11, 11, 103), (13, 13, 104)], []),
        (CHAINS, [*HEADS, (11, 13, 103), (13, 11, 104)], ["2 given the wrong results"]),
        (CHAINS, [*HEADS, (11, 11, 103), (13, 13, 101.5)], ["1 before a dependency"]),
    ],
)
def test_members_are_checked_against_their_dependencies(flows, rows, faults):
    tally = FlowTally(flows, first=10, began=100)
    tally.add(Start(*row) for row in rows)
    assert tally.final_faults == faults


def test_members_are_timed_from_the_submit():
    assert FlowTally(FAN, first=10, began=100).add([Start(13, 36, 104)]) == [Start(13, 100, 104)]


def verdict(work, figure, values):
    results = Results(Result({figure: value}, work=work, system=system) for system, value in values.items())
    return judge(next(target for target in TARGETS if target.figure.work == work), results).verdict


@pytest.mark.parametrize("work", ["fan", "chains"])
@pytest.mark.parametrize(("ours", "expected"), [(200, "met"), (199, "**missed**")])
def test_workflows_are_judged_against_the_fastest_peer(work, ours, expected):
    rates = {"Tickwheel": ours, "BullMQ": 50, "Celery": 20, "DBOS": 100, "Temporal": 5}
    assert verdict(work, "starts_per_second", rates) == expected


@pytest.mark.parametrize(("ours", "expected"), [(3, "met"), (3.1, "**missed**")])
def test_a_link_is_judged_against_the_fastest_python_peer(ours, expected):
    assert (
        verdict("link", "link_ms", {"Tickwheel": ours, "BullMQ": 1, "Celery": 4, "DBOS": 3, "Temporal": 9}) == expected
    )


def test_each_peer_is_given_only_the_work_that_it_has_an_adapter_for():
    sessions = plan_sessions(["Celery", "SAQ", "DBOS"], ["burst", "fan", "sleep"])
    assert [(each.system, each.works, each.has_workflows) for each in sessions] == [
        ("Celery", ["burst"], False),
        ("SAQ", ["burst"], False),
        ("Celery", ["fan"], True),
        ("DBOS", ["fan"], True),
    ]
