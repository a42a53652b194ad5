import random

import pytest

from tickwheel.internal.model.backoff import Backoff


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"kind": "fixed", "delay_seconds": 360}, [360, 360, 360, 360]),
        ({"kind": "linear", "delay_seconds": 5}, [5, 10, 15, 20]),
        ({"kind": "linear", "delay_seconds": 5, "max_delay_seconds": 12}, [5, 10, 12, 12]),
        ({"kind": "linear", "delay_seconds": 0.1}, [0.1, 0.2, 0.3, 0.4]),
        ({"kind": "fixed", "delay_seconds": 7200}, [7200] * 4),
    ],
)
def test_fixed_and_linear_delays_have_no_jitter(fields, seconds):
    assert [Backoff(**fields).delay_ms(failures) / 1000 for failures in (1, 2, 3, 4)] == seconds


def test_exponential_delays_double_from_ten_seconds_to_an_hour_with_jitter_throughout():
    chance = random.Random(1).random
    for failures in (*range(1, 15), 1000):
        delays = {Backoff().delay_ms(failures, chance) / 1000 for _ in range(50)}
        nominal = 10 * 2 ** (failures - 1)
        assert len(delays) > 40
        assert min(nominal, 2700) <= min(delays) <= max(delays) <= min(nominal * 5 // 4 + 1, 3600)
