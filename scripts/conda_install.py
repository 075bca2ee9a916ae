"""Install conda-forge packages into a folder: conda_install.py PREFIX SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, specs: list[str]) -> None:
    machine = VirtualPackage.detect()
    records = await solve(["conda-forge"], specs, virtual_packages=machine)
    await install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
