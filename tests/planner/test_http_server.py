from tickwheel_planner.http_server import _Transfer


def test_a_transfer_that_trickles_is_overdue_at_the_timeout_and_a_stalled_one_after_a_third():
    trickle, stalled = _Transfer(), _Transfer()
    assert [trickle.is_overdue(second // 10, 60) for second in range(61)].index(True) == 60
    assert [stalled.is_overdue(1, 60) for _ in range(61)].index(True) == 20
