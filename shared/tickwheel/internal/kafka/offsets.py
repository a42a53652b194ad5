"""What is safe to commit, when records are dealt with out of order."""

_SENDS = 6


class PartitionOffsets:
    """The consumer's thread adds offsets; any thread may remove them from `unsettled`."""

    def __init__(self, next_offset: int | None = None, went_back_for: str | None = None) -> None:
        self.went_back_for = went_back_for
        self.unsettled: set[int] = set()
        self.next_offset = next_offset
        self._sent: int | None = None
        self._sends = 0

    def add(self, offset: int) -> None:
        self.unsettled.add(offset)
        self.next_offset = offset + 1

    def safe_offset(self) -> int | None:
        """Return the offset before which every record is settled, or None if none has been read."""
        return min(self.unsettled.copy(), default=self.next_offset)

    def needs_commit(self, offset: int) -> bool:
        """Return whether to send this offset now. Each is sent a few times, since a commit can fail in a rebalance."""
        self._sent, self._sends = offset, self._sends + 1 if offset == self._sent else 1
        return self._sends <= _SENDS
