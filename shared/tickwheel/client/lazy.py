"""The reply models, loaded on first use: pydantic is slow to import, and submitting jobs does not need it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["insights", "replies"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._name), name)


if TYPE_CHECKING:
    from tickwheel import insights, replies
else:
    insights, replies = _LazyModule("tickwheel.insights"), _LazyModule("tickwheel.replies")
