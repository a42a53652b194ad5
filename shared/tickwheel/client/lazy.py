"""`tickwheel.replies`, loaded on first use: pydantic is slow to import, and submitting jobs does not need it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["replies"]


class _Replies:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("tickwheel.replies"), name)


if TYPE_CHECKING:
    from tickwheel import replies
else:
    replies = _Replies()
