"""Runs download.py as it is, and puts the file in place only if it matches its published SHA-256."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path


def download(name: str, partial: Path) -> bytes:
    url = f"{os.environ['SOURCE']}/{name}"
    if status := subprocess.call([sys.executable, "download.py", url, partial]):
        sys.exit(f"download.py ended with status {status}")
    return partial.read_bytes()


def fetch(name: str) -> None:
    Path("downloads").mkdir(exist_ok=True)
    # One name serves every attempt, since a retry never runs beside the attempt before it.
    partial = Path("downloads", f".{name}.partial")
    expected = download(f"{name}.sha256", partial).split()[0].decode()
    found = hashlib.sha256(download(name, partial)).hexdigest()
    if found != expected:
        sys.exit(f"{name} has the SHA-256 {found}, not {expected}")
    partial.replace(Path("downloads", name))


if __name__ == "__main__":
    fetch(Path(json.load(sys.stdin)["file"]).name)
