"""`abtest env`"""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.text import Text

from abtest.environments import cleanup, managed
from abtest.environments.create import create_environments, describe_plan
from abtest.environments.find import conda_prefixes, find_environment
from abtest.environments.inventory import locks_of, package_differences
from abtest.environments.plan import check_existing, plan_environments, plan_specs
from abtest.environments.snapshot import snapshot
from abtest.errors import AbtestError
from abtest.lanes.gpus import visible_gpus
from abtest.model.records import NEW, REF
from abtest.options.flags import Given
from abtest.options.groups import BuildOptions, SideOptions
from abtest.project.choice import use_own_benchmarks
from abtest.report.formats import printable
from abtest.system.files import write_whole
from abtest.terminal.display import Display, print_lines


def main(parsed: argparse.Namespace, given: Given) -> int:
    actions: dict[str, Callable[[argparse.Namespace, Display], Iterable[str]]] = {
        "create": partial(_create, SideOptions.of(given), BuildOptions.of(given)),
        "snapshot": _snapshot,
        "list": _list,
        "diff": _diff,
        "lock": _lock,
        "remove": _remove,
        "prune": _prune,
    }
    with Display(lines_to=sys.stdout if getattr(parsed, "dry_run", False) else None) as display:
        lines = list(actions[parsed.action](parsed, display))
    if lines:
        print_lines((Text(printable(line)) for line in lines), sys.stdout)
    return 0


def _create(
    sides: SideOptions, building: BuildOptions, parsed: argparse.Namespace, display: Display
) -> Iterable[str]:
    if bool(parsed.spec) == bool(sides.pr or sides.ref or sides.new):
        raise AbtestError("Give ENV [NAME], or --pr N, or --ref ENV --new ENV.")
    wants_gpu = bool(visible_gpus())
    if not parsed.spec:
        plan = plan_environments(sides, building, wants_gpu, display)
        if sides.pr and plan.projects and not plan.projects[NEW].is_pytorch:
            use_own_benchmarks(plan, plan.projects[NEW], display)
    else:
        plan = plan_specs({REF: parsed.spec}, building, wants_gpu, display)
        if parsed.name and plan.existing:
            raise AbtestError(
                f"{parsed.spec} already exists. `abtest env snapshot` makes a named copy."
            )
        if parsed.name:
            plan.sources[REF] = replace(plan.sources[REF], alias=managed.check_name(parsed.name))
    check_existing(plan, building)
    for line in (*plan.notes, *plan.warnings, *describe_plan(plan)):
        display.say(line)
    if not parsed.dry_run:
        for environment in create_environments(plan, building.build, display).values():
            yield f"{parsed.name or environment.name}: {environment.prefix}"


def _snapshot(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    yield f"{parsed.name}: {snapshot(find_environment(parsed.spec), parsed.name, display).prefix}"


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _list(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    rows = []
    for record in managed.all_records():
        used = time.strftime("%Y-%m-%d", time.localtime(record.last_used))
        source = record.source + (f" ({record.commit[:10]})" if record.commit else "")
        for name in managed.names_of(record.prefix) or [record.prefix.name]:
            rows.append((name, used, source))
    rows += [(prefix.name, "", "half-built") for prefix in managed.half_built()]
    lines = [f"In {managed.folder()}:", *_columns([("name", "last used", "from"), *sorted(rows)])]
    if not rows:
        lines = ["abtest has created no environments."]
    if others := [(prefix.name, str(prefix)) for prefix in conda_prefixes()]:
        lines += ["", "conda's:", *_columns(sorted(others))]
    return lines


def _diff(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    differences = package_differences(*map(find_environment, parsed.specs))
    rows = [(found.what, found.ref or "none", found.new or "none") for found in differences]
    return (
        _columns([("", *parsed.specs), *rows])
        if rows
        else ["Their Python and packages are the same."]
    )


def _lock(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    locks = locks_of(find_environment(parsed.spec))
    if parsed.out:
        Path(parsed.out).mkdir(parents=True, exist_ok=True)
        for name, text in locks.items():
            write_whole(Path(parsed.out, name), text)
        return [str(Path(parsed.out, name)) for name in locks]
    main_lock, *others = locks
    if others:
        display.say(f"It also has {', '.join(others)}: --out DIR writes them all.")
    return locks[main_lock].splitlines()


def _remove(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    for name in parsed.names:
        cleanup.remove(name, display)
        display.say(f"Removed {name}")
    return ()


def _prune(parsed: argparse.Namespace, display: Display) -> Iterable[str]:
    if not parsed.days >= 0:
        raise AbtestError("--days: expected 0 or more.")
    removed = cleanup.prune(parsed.days, parsed.all, parsed.dry_run)
    verb = "Would remove" if parsed.dry_run else "Removed"
    return [f"{verb} {path}" for path in removed] or ["Nothing to remove."]
