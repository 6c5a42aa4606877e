"""Solve and install conda packages with py-rattler: `python rattler_steps.py STEP FILE`.

A process of its own, so that it can be logged and interrupted like any other installer. It reads
its request from the JSON file, and writes its answer over it.
"""

import asyncio
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler


async def _solve(request: dict[str, Any]) -> dict[str, Any]:
    """Solve each side, keeping the other's versions wherever it can."""
    virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    config = rattler.ChannelConfig(request["alias"]) if request["alias"] else None
    gateway = rattler.Gateway(client=rattler.Client.authenticated_client())
    under_test = request["under_test"]
    latest: Sequence[Any] = [
        rattler.PrefixRecord.from_path(Path(file)) for file in request["installed"]
    ]
    turns = list(request["sides"])
    if len(turns) > 1:
        turns.append(turns[0])  # The second may have needed an older version that suits both.
    solved = {}
    for side in turns:
        wanted = request["sides"][side]
        latest = solved[side] = await rattler.solve(
            [rattler.Channel(channel, config) for channel in wanted["channels"]],
            wanted["specs"],
            gateway=gateway,
            virtual_packages=virtual,
            locked_packages=[
                record for record in latest if record.name.normalized not in under_test
            ],
        )
    return {
        "virtual": {package.name.normalized: str(package.version) for package in virtual},
        "sides": {side: list(map(_plain, records)) for side, records in solved.items()},
    }


def _plain(record: Any) -> dict[str, Any]:
    return {**json.loads(record.to_json()), "depends": record.depends, "url": record.url}


async def _install(request: dict[str, Any]) -> dict[str, Any]:
    records = []
    for package in request["packages"]:
        channel, subdir, file = package["url"].rsplit("/", 2)
        build = file.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]
        hashes = {kind: bytes.fromhex(value) for kind, value in package["hash"].items() if value}
        record = rattler.PackageRecord(
            name=package["name"],
            version=str(package["version"]),
            build=rattler.BuildString(build),
            build_number=0,
            subdir=subdir,
            depends=list(package["dependencies"]),
            sha256=hashes.get("sha256"),
            md5=hashes.get("md5"),
        )
        records.append(rattler.RepoDataRecord(record, file, package["url"], channel))
    client = rattler.Client.authenticated_client()
    await rattler.install(
        records, request["prefix"], client=client, show_progress=False, execute_link_scripts=True
    )
    return {}


def main() -> None:
    step = {"solve": _solve, "install": _install}[sys.argv[1]]
    file = Path(sys.argv[2])
    try:
        file.write_text(json.dumps(asyncio.run(step(json.loads(file.read_text())))))
    except Exception as error:
        sys.exit(str(error) or type(error).__name__)
    # py-rattler's threads can abort Python while it shuts down, which would pass for a failure.
    os._exit(0)


if __name__ == "__main__":
    main()
