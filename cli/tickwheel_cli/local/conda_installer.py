"""Install one conda-forge package with py-rattler.

This runs as a process of its own, so that a download can be interrupted at once, and callers need no event loop.
"""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from rattler import Channel, ChannelConfig, Gateway, VirtualPackage, install, solve


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("version")
    parser.add_argument("staging", type=Path, help="where to install; downloads go beside it")
    parser.add_argument("prefix", type=Path, help="where the installation will be moved to")
    parser.add_argument("--mirror", help="a URL with conda-forge/ under it")
    parser.add_argument("--no-dependencies", action="store_true")
    return parser.parse_args()


def conda_forge(mirror: str | None) -> Channel:
    if mirror is None:
        return Channel("conda-forge")
    return Channel("conda-forge", ChannelConfig(mirror.rstrip("/").removesuffix("/conda-forge") + "/"))


async def install_package(arguments: argparse.Namespace) -> None:
    records = await solve(
        [conda_forge(arguments.mirror)],
        [f"{arguments.package}=={arguments.version}"],
        gateway=Gateway(cache_dir=arguments.staging.with_name("index")),
        virtual_packages=VirtualPackage.detect(),
    )
    if arguments.no_dependencies:
        records = [record for record in records if record.name.normalized == arguments.package]
    await install(
        records,
        arguments.staging,
        cache_dir=arguments.staging.with_name("downloads"),
        alternative_target_prefix=arguments.prefix,
        show_progress=False,
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install_package(parse_arguments()))
    except Exception as error:  # rattler's errors share no base class
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
        status = 1
    # One of rattler's threads can abort an interpreter that is shutting down, and so fail an install that went well.
    os._exit(status)
