"""From a user's options to the workloads and cases of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.options import Options
from abtest.workloads.catalog import built_in, collection
from abtest.workloads.foreign import ForeignSuite, Found, foreign_cases, foreign_suite
from abtest.workloads.matching import matcher
from abtest.workloads.models import model_workloads
from abtest.workloads.narrowing import narrowed
from abtest.workloads.recorded.replay import (
    FLOATS,
    Recordings,
    is_aten,
    read_recordings,
    recorded_cases,
)
from abtest.workloads.sampling import DEFAULT_CASES, Draw
from abtest.workloads.space import Space, finished
from abtest.workloads.suite import located, read_suite, read_workload
from abtest.workloads.workload import Workload

MOST_CASES = 200_000
WORKLOAD_OPTIONS = ("op", "op_collection", "suite", "shapes", "model", "stmt")
SELECTION_OPTIONS = (
    *WORKLOAD_OPTIONS,
    *("setup", "restore", "keyword", "param", "mode", "cases", "dtype", "max_numel"),
)
DRAWING_OPTIONS = (*SELECTION_OPTIONS, "seed", "threads")
_PLANTED_CASES = 6


@dataclass(frozen=True)
class Selection:
    workloads: Mapping[str, Sequence[Workload]]
    """For each mode."""
    recordings: Recordings = field(default_factory=dict)
    foreign: Sequence[ForeignSuite] = ()
    notes: Sequence[str] = ()
    """On each workload that a flag rules out."""

    @property
    def folders(self) -> list[Path]:
        """From which the cases' code may import."""
        own = (workload.folder for each in self.workloads.values() for workload in each)
        return list(dict.fromkeys(filter(None, [*own, *(s.importable for s in self.foreign)])))


def select(options: Options) -> Selection:
    if (options.setup or options.restore) and not options.stmt:
        raise AbtestError("--setup and --restore need a --stmt to time.")
    if options.keyword:
        matcher(options.keyword)
    if (aten := list(filter(is_aten, options.op))) and not options.shapes:
        raise AbtestError(f"--op {aten[0]} picks recorded calls, so it needs --shapes.")
    foreign = {path: suite for path in options.suite if (suite := foreign_suite(path))}
    workloads = _workloads(options, [path for path in options.suite if path not in foreign])
    recordings, unread = read_recordings(options.shapes, aten)
    if (recordings or foreign) and set(options.mode) - {"fwd"}:
        raise AbtestError("--mode does not apply to recorded calls, asv suites or pytest tests.")
    if recordings and not workloads and (odd := set(options.dtype) - set(FLOATS)):
        raise AbtestError(f"--dtype recasts recorded floats, and {min(odd)} is not one.")
    modes = options.mode or ("fwd",)
    by_mode = {
        mode: [*workloads, *(w for spec in options.model for w in model_workloads(spec, mode))]
        for mode in modes
    }
    for name, uses in Counter(workload.name for workload in by_mode[modes[0]]).items():
        if uses > 1:
            raise AbtestError(f"{uses} workloads are named {name!r}. Each needs its own name.")
    planned = sum(options.cases or w.cases or DEFAULT_CASES for w in workloads) * len(modes)
    _check_count(planned * max(1, len(options.threads)))
    by_mode, notes = narrowed(by_mode, options, alone=not (recordings or foreign))
    return Selection(by_mode, recordings, list(dict.fromkeys(foreign.values())), [*unread, *notes])


def _workloads(options: Options, suites: Sequence[Path]) -> list[Workload]:
    chosen = any(getattr(options, name) for name in WORKLOAD_OPTIONS)
    # A named op, or a full collection's, goes before the small one in `ci`.
    groups = sorted(map(collection, options.op_collection), key=lambda group: not group[0].cases)
    named = [built_in(op) for op in options.op if not is_aten(op)]
    own = [*(workload for group in groups for workload in group), *named]
    workloads = list({w.name: w for w in (own if chosen else collection("default"))}.values())
    workloads += [workload for path in suites for workload in read_suite(path)]
    if options.stmt:
        code = {"setup": options.setup, "stmt": options.stmt, "restore": options.restore}
        with located("On the command line"):
            workloads.append(read_workload({"name": "stmt", **code}))
    return workloads


def _check_count(cases: int) -> None:
    if cases > MOST_CASES:
        raise AbtestError(f"A run can have at most {MOST_CASES:,} cases, and this has {cases:,}.")


def _thread_counts(options: Options, device: str) -> Sequence[int]:
    return options.threads if options.threads and device == "cpu" else (1,)


def spaces_of(selection: Selection, options: Options, devices: Sequence[str]) -> list[Space]:
    draw = Draw(options.cases, options.seed, options.max_numel)
    return [
        Space(workload, mode, device, threads, draw, options)
        for device in devices
        for threads in _thread_counts(options, device)
        for mode, workloads in selection.workloads.items()
        for workload in workloads
        if device in workload.devices(options.device)
    ]


def select_cases(
    selection: Selection,
    options: Options,
    devices: Sequence[str],
    found: Mapping[ForeignSuite, Sequence[Found]],
) -> list[Case]:
    """`found` has what each side lists in the foreign suites; those not in it are left out."""
    cases = [case for space in spaces_of(selection, options, devices) for case in space.cases()]
    cases += [
        finished(case, threads, options)
        for device in devices
        for case in (*_recorded(selection, options, device), *_foreign(found, options, device))
        for threads in _thread_counts(options, device)
    ]
    if options.keyword and cases and not (cases := list(filter(matcher(options.keyword), cases))):
        raise AbtestError(f"-k: no case matches {options.keyword!r}.")
    _check_count(len(cases))
    return list({case.id: case for case in cases}.values())


def _recorded(selection: Selection, options: Options, device: str) -> Iterator[Case]:
    dtypes = [dtype for dtype in options.dtype if dtype in FLOATS]
    for model, recording in selection.recordings.items():
        for dtype in dtypes or [""]:
            name = f"{model} as {dtype}" if dtype else model
            seen: Counter[str] = Counter()
            for case in sorted(
                recorded_cases(name, recording, dtype, device), key=lambda c: -c.weight
            ):
                seen[case.workload] += 1
                largest = max((tensor.numel for tensor in case.tensors.values()), default=0)
                if options.max_numel and largest > options.max_numel:
                    case = replace(case, skip="an input is larger than --max-numel")
                elif options.cases and seen[case.workload] > options.cases:
                    case = replace(case, skip="--cases keeps the op's more frequent calls")
                yield case


def _foreign(
    found: Mapping[ForeignSuite, Sequence[Found]], options: Options, device: str
) -> Iterator[Case]:
    # Their code chooses its own device, so only a GPU that is asked for alone is used.
    if device != ("cuda" if options.device == ("cuda",) else "cpu"):
        return
    matches = matcher(options.keyword) if options.keyword else None
    for suite, sides in found.items():
        by_name: dict[str, list[Case]] = {}
        for case in foreign_cases(suite, sides, device):
            fixed = options.param.keys() & case.params.keys()
            if all(str(case.params[name]) == str(options.param[name]) for name in fixed):
                by_name.setdefault(case.workload, []).append(case)
        for own in by_name.values():
            own = list(filter(matches, own)) or own[:1]
            count = min(len(own), options.cases or len(own))
            yield from (own[number * len(own) // count] for number in range(count))


def planted_cases(cases: Sequence[Case], options: Options) -> list[Case]:
    """Copies of a few cases on each device, slowed on purpose, to see how many are caught."""
    percents = options.plant
    if percents is None:
        percents = tuple(options.threshold * factor for factor in (1.5, 2, 4))
    planted = []
    for device in dict.fromkeys(case.device for case in cases):
        own = sorted(
            (c for c in cases if c.device == device and not c.skip),
            key=lambda case: case.input_bytes,
        )
        # From the smaller half: the largest cases would use up the budget.
        smaller = own[: max(_PLANTED_CASES, len(own) // 2)]
        chosen = smaller[:: max(1, len(smaller) // _PLANTED_CASES)][:_PLANTED_CASES]
        planted += [replace(case, planted=p / 100, check=None) for p in percents for case in chosen]
    return planted
