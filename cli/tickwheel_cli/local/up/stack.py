"""Starting, running and stopping everything that `tickwheel up` is made of."""

import itertools
import os
import signal
import time
from contextlib import ExitStack, suppress

import httpx

from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.discovery import RunningUp, announce
from tickwheel_cli.local.child import Child, stop_together
from tickwheel_cli.local.kafka_cluster import KafkaCluster
from tickwheel_cli.local.ports import is_free, reserve
from tickwheel_cli.local.redis_server import RedisServer
from tickwheel_cli.local.server import Server
from tickwheel_cli.local.up.app_check import check_app
from tickwheel_cli.local.up.console import banner, say
from tickwheel_cli.local.up.data_folder import DataFolder
from tickwheel_cli.local.up.options import UpOptions
from tickwheel_cli.local.up.reloader import Reloader
from tickwheel_cli.local.up.services import EXECUTOR_STOP_SECONDS, demo_child, is_ready, rebuilder_child, service_child
from tickwheel_cli.processes.stop_signals import StopRequested, StopSignals
from tickwheel_cli.processes.supervisor import Supervisor

_TICK_SECONDS = 0.1
_REMINDER_SECONDS = 15

# The services stop in these stages, each within its seconds. The planner stops after the executor, because draining
# jobs may still call it.
_STOP_STAGES = [(("demo", "rebuilder"), 5), (("executor",), EXECUTOR_STOP_SECONDS), (("planner", "dispatcher"), 15)]


class Stack:
    """One run of `tickwheel up`."""

    def __init__(self, options: UpOptions) -> None:
        self._options = options
        self._folder = DataFolder(options.data_dir)
        self._signals = StopSignals(hurry=self._kill_services)
        self._supervisor = Supervisor(say)
        self._servers: list[Server] = []
        self._services: dict[str, Child] = {}
        self._reloader: Reloader | None = None

    def run(self) -> None:
        """Run until told to stop; raise `SetupError` if something cannot start. Nothing is left running either way."""
        with self._signals.installed(), self._folder.locked():
            self._claim_port(self._options.port, "--port")
            if self._options.grpc_port:
                self._claim_port(self._options.grpc_port, "--grpc-port")
            try:
                with suppress(StopRequested):
                    up = self._describe(*self._start_servers())
                    self._serve(up)
            finally:
                self._stop()

    def _claim_port(self, port: int, flag: str) -> None:
        if not is_free(port):
            cause = "is in use" if port >= 1024 else "is in use or needs privileges"
            raise SetupError(f"port {port} {cause}: choose another with {flag}")
        reserve(port)

    def _start_servers(self) -> tuple[str, str]:
        """Start the servers that the environment does not name, and return Redis's URL and Kafka's brokers."""
        with self._signals.interrupting():
            if self._options.app and not self._options.reload and not os.environ.get("TICKWHEEL_KAFKA_BOOTSTRAP"):
                check_app(self._options.app, self._options.url)
            if not (redis_url := os.environ.get("TICKWHEEL_REDIS_URL")):
                redis = RedisServer(self._folder.redis)
                self._servers.append(redis)
                redis_url = redis.url
            if not (kafka_bootstrap := os.environ.get("TICKWHEEL_KAFKA_BOOTSTRAP")):
                kafka = KafkaCluster(self._folder.kafka, profile="full")
                self._servers.append(kafka)
                kafka_bootstrap = kafka.bootstrap
            if self._servers:
                say(f"starting {' and '.join(child.name for child in self._server_children())}")
            for server in self._servers:
                server.launch()
            for server in self._servers:
                server.wait_until_ready()
        return redis_url, kafka_bootstrap

    def _describe(self, redis_url: str, kafka_bootstrap: str) -> RunningUp:
        ports = {"planner": self._options.port, "dispatcher": self._folder.port_of("dispatcher")}
        if self._options.executor_arguments:
            ports["executor"] = self._folder.port_of("executor")
        return RunningUp(
            url=self._options.url,
            api_key=os.environ.get("TICKWHEEL_ADMIN_KEY") or self._folder.admin_key(),
            redis_url=redis_url,
            kafka_bootstrap=kafka_bootstrap,
            namespace=os.environ.get("TICKWHEEL_NAMESPACE") or Settings.namespace,
            data_dir=self._folder.path,
            ports=ports,
            shards=Settings.from_env(os.environ).shards,
        )

    def _start_services(self, up: RunningUp) -> None:
        """Start the services and wait for them. One that ends before it was ever ready would only fail again."""
        self._supervisor = Supervisor(say)
        for child in self._server_children():
            self._supervisor.watch(child, time.monotonic())
        if Settings.from_env(os.environ).journal:
            self._start_helper(rebuilder_child(up))
        for name in up.ports:
            if name == "executor" and self._options.reload:
                self._reloader = Reloader(up, self._options, self._folder)
            else:
                self._services[name] = service_child(name, up, self._options)
                self._services[name].start()
        waiting = {name: child for name, child in self._services.items() if name in up.ports}
        remind_at = time.monotonic() + _REMINDER_SECONDS
        with httpx.Client(timeout=1, trust_env=False) as http:
            while waiting or (self._reloader and self._reloader.is_starting):
                self._tick()
                for name, child in list(waiting.items()):
                    if not child.running:
                        raise SetupError(f"the {name} could not start: it {child.ending}; see its message above")
                    if is_ready(http, up.ports[name]):
                        self._supervisor.watch(waiting.pop(name), time.monotonic())
                if time.monotonic() >= remind_at and (waiting or (self._reloader and self._reloader.is_starting)):
                    say(f"not ready yet: {', '.join(waiting) or 'executor'}")
                    remind_at += _REMINDER_SECONDS

    def _start_helper(self, child: Child) -> None:
        self._services[child.name] = child
        child.start()
        self._supervisor.watch(child, time.monotonic())

    def _serve(self, up: RunningUp) -> None:
        with ExitStack() as announced:
            for run in itertools.count():
                with self._folder.services_running():
                    self._start_services(up)
                    if run == 0:
                        self._announce(up, announced)
                    if self._reloader and self._reloader.has_failed:
                        say("no executor is running, because of the error above; save a fix to start one")
                    if self._options.demo:
                        self._start_helper(demo_child(up))
                    while not self._folder.is_restore_waiting():
                        self._tick()
                    say("stopping the services for a restore")
                    self._stop_services()
                while self._folder.is_restore_waiting():
                    time.sleep(_TICK_SECONDS)
                    self._signals.check()
                say("starting the services again")

    def _announce(self, up: RunningUp, announced: ExitStack) -> None:
        try:
            announced.enter_context(announce(up))
        except OSError as error:
            say(f"clients need TICKWHEEL_URL and TICKWHEEL_API_KEY to find this run: {error}")
        key_is_given = bool(os.environ.get("TICKWHEEL_ADMIN_KEY"))
        key_place = "in TICKWHEEL_ADMIN_KEY" if key_is_given else f"in {self._folder.admin_key_file}"
        print(banner(up, self._options, key_place), flush=True)

    def _tick(self) -> None:
        if self._reloader:
            self._reloader.run_once()
        else:
            time.sleep(_TICK_SECONDS)
        self._signals.check()
        self._supervisor.run_once(time.monotonic())

    def _stop(self) -> None:
        if any(child.name == "executor" and child.running for child in self._service_children()):
            say("stopping once running jobs have ended; Ctrl-C again stops at once")
        self._stop_services()
        stop_together(self._server_children(), timeout=30)

    def _stop_services(self) -> None:
        for names, seconds in _STOP_STAGES:
            stop_together([child for child in self._service_children() if child.name in names], seconds)
        if self._reloader:
            self._reloader.close()
        self._services, self._reloader = {}, None

    def _kill_services(self) -> None:
        """Cut the services' stop short. The servers still stop cleanly, which keeps the next start quick."""
        for child in self._service_children():
            child.signal(signal.SIGKILL)

    def _service_children(self) -> list[Child]:
        return [*self._services.values(), *(self._reloader.children if self._reloader else ())]

    def _server_children(self) -> list[Child]:
        return [child for server in self._servers for child in server.children]
