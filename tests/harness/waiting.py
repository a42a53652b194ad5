import time

# Seconds to wait for anything that should happen. It only ends a test that has failed, so it allows for a busy machine.
PATIENCE = 120
# The seconds of a lease that a live worker must keep and that a test then waits out. It survives a stall of half that.
SHORT_LEASE = 5
# The seconds of a job's timeout, where the job must have started its work before it is stopped.
TIME_TO_START = 4


def wait_for(condition, seconds=PATIENCE, what=None):
    """Return the condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.2)
    return value
