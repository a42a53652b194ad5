"""The life cycle that all the embedded servers share."""

from abc import ABC, abstractmethod
from typing import Self

from tickwheel_cli.local.child import Child, stop_together


class Server(ABC):
    """One or more processes that serve together. As a context manager, it is started and then stopped."""

    @property
    @abstractmethod
    def children(self) -> list[Child]:
        """The server's processes."""

    @abstractmethod
    def launch(self) -> None:
        """Start the processes that are not running, without waiting for them."""

    @abstractmethod
    def wait_until_ready(self) -> None:
        """Return once clients are served, or raise `SetupError`."""

    def start(self) -> None:
        """Start the server and return once it is ready. A failed start leaves nothing running that it began."""
        stopped = [child for child in self.children if not child.running]
        try:
            self.launch()
            self.wait_until_ready()
        except BaseException:
            for child in stopped:
                child.kill()
            raise

    def stop(self, timeout: float = 10) -> None:
        stop_together(self.children, timeout)

    def kill(self) -> None:
        for child in self.children:
            child.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()
