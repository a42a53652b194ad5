"""A fixed delay per schedule, to spread out schedules that share a time."""

from hashlib import sha256


def jitter_ms(tenant: str, name: str, jitter_seconds: int) -> int:
    """Return an offset from 0 to `jitter_seconds`. Changing this formula would move every jittered schedule."""
    if not jitter_seconds:
        return 0
    digest = sha256(f"{tenant}\0{name}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") % (jitter_seconds * 1000 + 1)
