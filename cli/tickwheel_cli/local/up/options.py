"""What the user asked of `tickwheel up`."""

from dataclasses import dataclass
from pathlib import Path

from tickwheel_cli.local.ports import LOOPBACK

DEMO_APP = "tickwheel_cli.demo.app:app"


@dataclass(frozen=True)
class UpOptions:
    demo: bool
    app: str | None
    config: Path | None
    queues: tuple[str, ...]
    data_dir: Path
    port: int
    reload: bool = False
    grpc_port: int | None = None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def executor_arguments(self) -> list[str]:
        """The executor's share of the command line, which is empty when it would have no handlers."""
        app = DEMO_APP if self.demo else self.app
        arguments = ["--app", app] if app else []
        if self.config:
            arguments += ["--config", str(self.config)]
        return arguments + [word for queue in self.queues for word in ("--queue", queue)] if arguments else []
