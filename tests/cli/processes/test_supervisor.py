from tickwheel_cli.local import Child
from tickwheel_cli.processes.supervisor import Supervisor


def test_backoff_doubles_up_to_a_bound_and_resets_after_a_healthy_run() -> None:
    child = Child("crasher", ["sh", "-c", "exit 1"])
    child.start()
    supervisor = Supervisor(print)
    supervisor.watch(child, now=0)
    now = 0.0
    for lifetime, delay in [(1, 0.5), (1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (1, 30), (1, 30), (30, 0.5)]:
        child.wait()
        now += lifetime
        assert supervisor.run_once(now) == []
        assert supervisor.run_once(now + delay - 0.001) == []
        now += delay
        assert supervisor.run_once(now) == [child]
    child.wait()
