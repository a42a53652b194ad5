"""Prints each dependency that users install, pinned to its lower bound, for `make lowest`."""

import re
import tomllib
from pathlib import Path


def lower_bounds():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    bounds, extras = {}, project["optional-dependencies"]
    for requirement in project["dependencies"] + extras["grpc"] + extras["otel"]:
        if not (match := re.fullmatch(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)(?:; .*)?", requirement)):
            raise SystemExit(f"pyproject.toml: give {requirement!r} a lower bound, as in name>=1.2")
        bounds[match[1]] = match[2]
    return bounds


if __name__ == "__main__":
    print(*(f"{name}=={version}" for name, version in lower_bounds().items()), sep="\n")
