"""`python -m tickwheel_cli.demo`: stream orders until told to stop."""

import signal
import sys
from contextlib import suppress

from tickwheel import Client, SetupError
from tickwheel_cli.demo.orders import stream_orders


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), Client(timeout=5, retry_seconds=1) as client:
            stream_orders(client)
    except SetupError as error:
        sys.exit(f"demo: {error}")
    if sys.stdout.isatty():
        print()


if __name__ == "__main__":
    main()
