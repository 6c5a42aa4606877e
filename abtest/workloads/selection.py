"""From a user's options to the workloads and cases of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import SIDES
from abtest.options.groups import WorkloadOptions
from abtest.workloads.catalog import built_in, collection
from abtest.workloads.foreign import ForeignSuite, Found, foreign_cases, foreign_suite
from abtest.workloads.located import located
from abtest.workloads.matching import matcher
from abtest.workloads.models import ModelArguments, Offer, model_workloads
from abtest.workloads.narrowing import narrowed
from abtest.workloads.processes import process_workloads
from abtest.workloads.recorded.replay import (
    FLOATS,
    Recordings,
    is_aten,
    read_recordings,
    recorded_cases,
)
from abtest.workloads.sampling import DEFAULT_CASES, Draw
from abtest.workloads.side_code import with_ref_code
from abtest.workloads.space import Space, finished
from abtest.workloads.suite import read_suite
from abtest.workloads.tables.sides import SETUP_KEYS, STATEMENT_KEYS
from abtest.workloads.tables.workload import read_workload
from abtest.workloads.workload import Workload

MOST_CASES = 200_000
_PLANTED_CASES = 6


@dataclass(frozen=True)
class Selection:
    wanted: WorkloadOptions
    asked_devices: tuple[str, ...] = ()
    """The kinds that the user named, if any."""
    workloads: Mapping[str, Sequence[Workload]] = field(default_factory=dict)
    """For each mode."""
    recordings: Recordings = field(default_factory=dict)
    foreign: Sequence[ForeignSuite] = ()
    notes: Sequence[str] = ()
    """On each workload that a flag rules out."""

    @property
    def all_workloads(self) -> list[Workload]:
        """Each once for each of its modes."""
        return [workload for in_mode in self.workloads.values() for workload in in_mode]

    @property
    def folders(self) -> list[Path]:
        """From which the cases' code may import."""
        folders = [workload.folder for workload in self.all_workloads]
        folders += [suite.importable for suite in self.foreign]
        return list(dict.fromkeys(filter(None, folders)))

    def for_self_test(self) -> "Selection":
        """With ref's code on both sides."""
        by_mode = {mode: list(map(with_ref_code, each)) for mode, each in self.workloads.items()}
        return replace(self, workloads=by_mode)


def select(
    wanted: WorkloadOptions,
    asked_devices: tuple[str, ...] = (),
    model_arguments: Mapping[str, ModelArguments] | None = None,
) -> Selection:
    """`model_arguments` is by workload. A model that is not in it is taken to accept any."""
    _check_statements(wanted)
    if wanted.keyword:
        matcher(wanted.keyword)
    if (aten := list(filter(is_aten, wanted.op))) and not wanted.shapes:
        raise AbtestError(f"--op {aten[0]} picks recorded calls, so it needs --shapes.")
    foreign = {path: suite for path in wanted.suite if (suite := foreign_suite(path))}
    workloads = _workloads(wanted, [path for path in wanted.suite if path not in foreign])
    recordings, unread = read_recordings(wanted.shapes, aten)
    if (recordings or foreign) and set(wanted.mode) - {"fwd"}:
        raise AbtestError("--mode does not apply to recorded calls, asv suites or pytest tests.")
    if recordings and not workloads and (odd := set(wanted.dtype) - set(FLOATS)):
        raise AbtestError(f"--dtype recasts recorded floats, and {min(odd)} is not one.")
    modes = wanted.mode or ("fwd",)
    others = {name for workload in workloads for name in workload.params}
    offer = Offer(wanted.param, others, model_arguments or {})
    by_mode = {
        mode: [*workloads, *(w for m in wanted.model for w in model_workloads(m, mode, offer))]
        for mode in modes
    }
    for name, uses in Counter(workload.name for workload in by_mode[modes[0]]).items():
        if uses > 1:
            raise AbtestError(f"{uses} workloads are named {name!r}. Each needs its own name.")
    planned = sum(wanted.cases or w.cases or DEFAULT_CASES for w in workloads) * len(modes)
    _check_count(planned * max(1, len(wanted.threads)))
    arguments = offer.names_known(wanted.model)
    by_mode, notes = narrowed(by_mode, wanted, not (recordings or foreign), arguments)
    tag = str(wanted.param.get("tag", ForeignSuite.tag))
    suites = list(dict.fromkeys(replace(suite, tag=tag) for suite in foreign.values()))
    return Selection(wanted, asked_devices, by_mode, recordings, suites, [*unread, *notes])


def _check_statements(wanted: WorkloadOptions) -> None:
    lacking = [side for side in SIDES if not (wanted.stmt or getattr(wanted, f"{side}_stmt"))]
    if len(lacking) == 1:
        side = lacking[0]
        raise AbtestError(f"The {side} side has no statement: give --{side}-stmt or --stmt.")
    if lacking and (wanted.setup or wanted.restore):
        raise AbtestError("--setup and --restore need a --stmt to time.")
    if lacking and (wanted.ref_setup or wanted.new_setup):
        raise AbtestError(
            "--ref-setup and --new-setup need a --stmt to time, or one for each side."
        )


def _workloads(wanted: WorkloadOptions, suites: Sequence[Path]) -> list[Workload]:
    # A named op, or a full collection's, goes before the small one in `ci`.
    groups = sorted(map(collection, wanted.op_collection), key=lambda group: not group[0].cases)
    named = [built_in(op) for op in wanted.op if not is_aten(op)]
    from_catalog = [*(workload for group in groups for workload in group), *named]
    if not wanted.sources:
        from_catalog = list(collection("default"))
    workloads = list({workload.name: workload for workload in from_catalog}.values())
    workloads += [workload for path in suites for workload in read_suite(path)]
    workloads += process_workloads(wanted.import_, wanted.command)
    keys = (*SETUP_KEYS, *STATEMENT_KEYS, "restore")
    if code := {key: text for key in keys if (text := getattr(wanted, key))}:
        with located("On the command line"):
            workloads.append(read_workload({"name": "stmt", **code}))
    return workloads


def _check_count(cases: int) -> None:
    if cases > MOST_CASES:
        raise AbtestError(f"A run can have at most {MOST_CASES:,} cases, and this has {cases:,}.")


def _thread_counts(wanted: WorkloadOptions, device: str) -> Sequence[int]:
    return wanted.threads if wanted.threads and device == "cpu" else (1,)


def spaces_of(selection: Selection, devices: Sequence[str]) -> list[Space]:
    wanted = selection.wanted
    draw = Draw(wanted.cases, wanted.seed, wanted.max_numel)
    return [
        Space(workload, mode, device, threads, draw, wanted)
        for device in devices
        for threads in _thread_counts(wanted, device)
        for mode, workloads in selection.workloads.items()
        for workload in workloads
        if device in workload.devices(selection.asked_devices)
    ]


def select_cases(
    selection: Selection,
    devices: Sequence[str],
    found: Mapping[ForeignSuite, Sequence[Found]],
) -> list[Case]:
    """`found` has what each side lists in the foreign suites; those not in it are left out."""
    wanted = selection.wanted
    cases = [case for space in spaces_of(selection, devices) for case in space.cases()]
    cases += [
        finished(case, threads, wanted)
        for device in devices
        for case in (*_recorded(selection, device), *_foreign(selection, found, device))
        for threads in _thread_counts(wanted, device)
    ]
    if wanted.keyword and cases and not (cases := list(filter(matcher(wanted.keyword), cases))):
        raise AbtestError(f"-k: no case matches {wanted.keyword!r}.")
    _check_count(len(cases))
    return list({case.id: case for case in cases}.values())


def _recorded(selection: Selection, device: str) -> Iterator[Case]:
    wanted = selection.wanted
    dtypes = [dtype for dtype in wanted.dtype if dtype in FLOATS]
    for model, recording in selection.recordings.items():
        for dtype in dtypes or [""]:
            name = f"{model} as {dtype}" if dtype else model
            seen: Counter[str] = Counter()
            for case in sorted(
                recorded_cases(name, recording, dtype, device), key=lambda c: -c.weight
            ):
                seen[case.workload] += 1
                largest = max((tensor.numel for tensor in case.tensors.values()), default=0)
                if wanted.max_numel and largest > wanted.max_numel:
                    case = replace(case, skip="an input is larger than --max-numel")
                elif wanted.cases and seen[case.workload] > wanted.cases:
                    case = replace(case, skip="--cases keeps the op's more frequent calls")
                yield case


def _foreign(
    selection: Selection, found: Mapping[ForeignSuite, Sequence[Found]], device: str
) -> Iterator[Case]:
    wanted = selection.wanted
    # Their code chooses its own device, so only a GPU that is asked for alone is used.
    if device != ("cuda" if selection.asked_devices == ("cuda",) else "cpu"):
        return
    matches = matcher(wanted.keyword) if wanted.keyword else None
    if found and not any(listed for sides in found.values() for listed in sides):
        places = ", ".join(str(suite.root / suite.only.rstrip(".")) for suite in found)
        raise AbtestError(f"No benchmark was found in {places}.")
    for suite, sides in found.items():
        by_name: dict[str, list[Case]] = {}
        for case in foreign_cases(suite, sides, device):
            fixed = wanted.param.keys() & case.params.keys()
            if all(str(case.params[name]) == str(wanted.param[name]) for name in fixed):
                by_name.setdefault(case.workload, []).append(case)
        for listed in by_name.values():
            kept = list(filter(matches, listed)) or listed[:1]
            count = min(len(kept), wanted.cases or len(kept))
            yield from (kept[number * len(kept) // count] for number in range(count))


def planted_cases(
    cases: Sequence[Case], percents: Sequence[float] | None, threshold: float
) -> list[Case]:
    """Copies of a few cases on each device, slowed on purpose, to see how many are caught."""
    if percents is None:
        percents = tuple(threshold * factor for factor in (1.5, 2, 4))
    planted = []
    for device in dict.fromkeys(case.device for case in cases):
        by_size = sorted(
            (c for c in cases if c.device == device and c.timed and not c.skip),
            key=lambda case: case.input_bytes,
        )
        # From the smaller half: the largest cases would use up the budget.
        smaller = by_size[: max(_PLANTED_CASES, len(by_size) // 2)]
        chosen = smaller[:: max(1, len(smaller) // _PLANTED_CASES)][:_PLANTED_CASES]
        planted += [replace(case, planted=p / 100, check=None) for p in percents for case in chosen]
    return planted
