"""The reply of `preview_schedule` can be imported from here, as well as from `tickwheel.replies`."""

from tickwheel.replies import Note, Preview

__all__ = ["Note", "Preview"]
