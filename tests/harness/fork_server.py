"""A program that imports a service once, and forks whenever a test starts one: fork_server.py FD MODULE...

Importing is most of the cost of starting a service, and the tests start hundreds. Each request is a socket, sent over
FD. The test writes a line of JSON to it, and reads two lines: the service's pid, and later how it ended.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module


def main():
    for module in sys.argv[2:]:
        import_module(module)
    gc.freeze()  # or the first collection in each fork copies every page
    with fork_for_each_request(socket.socket(fileno=int(sys.argv[1]))) as test:
        if service := os.fork():
            watch(service, test)
        os.setsid()
        with test.makefile() as lines:
            take_on(**json.loads(lines.readline()))
        test.sendall(b"%d\n" % os.getpid())
    runpy.run_module("tickwheel_cli", run_name="__main__", alter_sys=True)


def fork_for_each_request(requests):
    """Return only in a fork, with its request's socket. The server itself exits when the tests do."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with requests:
        while descriptors := socket.recv_fds(requests, 1, 1)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return socket.socket(fileno=descriptors[0])
            os.close(descriptors[0])
    os._exit(0)


def watch(service, test):
    """Report how the service ends. As a `Child`'s guard does, kill its group once it or the test has gone."""

    def kill_group():
        with suppress(ProcessLookupError):
            os.killpg(service, signal.SIGKILL)

    def kill_when_the_test_goes():
        hang_up = select.poll()
        hang_up.register(test, select.POLLRDHUP)
        hang_up.poll()
        kill_group()

    threading.Thread(target=kill_when_the_test_goes, daemon=True).start()
    _, status = os.waitpid(service, 0)
    kill_group()
    with suppress(OSError):
        test.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def take_on(arguments, env, cwd, log_path):
    """Become what `python -m tickwheel_cli` would be."""
    with open(log_path, "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.path.insert(0, os.getcwd())
    sys.argv[1:] = arguments


if __name__ == "__main__":
    main()
