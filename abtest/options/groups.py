"""The options that several commands share. A flag is one field, of one group."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.options import DEFAULT_OPS, values
from abtest.options.flags import OptionGroup, flag, switch

MODEL_TIMEOUT_S = 600.0  # Building or compiling one takes minutes.

_SOURCES = ("op", "op_collection", "suite", "shapes", "model", "import_", "command")
_STATEMENTS = ("stmt", "ref_stmt", "new_stmt")
_ALL_WORKLOADS = (*_SOURCES, *_STATEMENTS, "setup", "ref_setup", "new_setup", "restore")
SELECTION_OPTIONS = (*_ALL_WORKLOADS, "keyword", "param", "mode", "cases", "dtype", "max_numel")
"""Those that say which workloads run, and how they are narrowed."""
DRAWING_OPTIONS = (*SELECTION_OPTIONS, "seed", "threads")
"""Those that decide a run's very cases."""


def _name_or_table(value: Any) -> str | Mapping[str, Any]:
    return value if isinstance(value, Mapping) else values.name(value)


# fmt: off
@dataclass(frozen=True)
class SideOptions(OptionGroup):
    """What is compared with what."""

    heading = "environments"

    ref: str | None = flag(
        "ENV", values.name,
        "the reference: a name, folder or interpreter; or one to create from pip:SPEC, "
        "conda:SPEC, git:REV or a file",
        kind="path or name", sets_aside=("pr",))
    new: str | None = flag(
        "ENV", values.name, "the environment under test", kind="path or name",
        sets_aside=("pr", "test_variance"))
    pr: str | None = flag(
        "N", values.name, "compare ref_N with pr_N: reused, or built from the PR",
        sets_aside=("ref", "new"))
    test_variance: bool = switch(
        "compare ref with itself, to see whether this machine can be trusted",
        sets_aside=("new", "new_var"))
    ref_var: Mapping[str, str] = flag(
        "K=V", values.variables, "set an environment variable on the ref side", default={})
    new_var: Mapping[str, str] = flag(
        "K=V", values.variables, "set an environment variable on the new side", default={})
    path: tuple[Path, ...] = flag(
        "DIR", values.many(values.path),
        "make a folder importable on both sides, after installed packages", default=(), kind="path")


@dataclass(frozen=True)
class BuildOptions(OptionGroup):
    """How a side is made, if it does not exist yet."""

    heading = "creating environments"

    repo: str | None = flag(
        "PATH|URL", values.name,
        "the repository for --pr and git:REV (default: this checkout, else pytorch/pytorch)",
        kind="path or name")
    base: str | None = flag("BRANCH", values.name, "the branch that the PR targets")
    recipe: str | Mapping[str, Any] | None = flag(
        "NAME|FILE", _name_or_table,
        "how to build a commit: default, pytorch-cpu, pytorch-cuda or a TOML file",
        kind="path or name")
    prebuilt: str | None = flag(
        "ENV|nightly", values.name,
        "with --pr: take the binaries from there, and compile nothing", kind="path or name")
    with_: tuple[str, ...] = flag(
        "SPEC|PATH|FILE", values.many(values.name), "add packages to both created environments",
        default=(), kind="path or name")
    ref_index: str | None = flag(
        "URL", values.name, "the package index or conda channel for the ref side",
        kind="path or name")
    new_index: str | None = flag(
        "URL", values.name, "the package index or conda channel for the new side",
        kind="path or name")
    python: str | None = flag("X.Y", values.python_version, "the Python of created environments")
    build: bool = switch("whether missing environments may be created", default=True)


@dataclass(frozen=True)
class WorkloadOptions(OptionGroup):
    """Which cases there are, and what each holds."""

    heading = "workloads"

    op: tuple[str, ...] = flag(
        "NAMES", values.listed(values.name),
        f"built-in workloads (default: {','.join(DEFAULT_OPS)}), or aten.NAME out of --shapes",
        default=(), sets_aside=_ALL_WORKLOADS)
    op_collection: tuple[str, ...] = flag(
        "NAMES", values.listed(values.name),
        "groups of built-in workloads, as `abtest list` shows them", default=(),
        sets_aside=_ALL_WORKLOADS)
    suite: tuple[Path, ...] = flag(
        "PATH", values.many(values.path),
        "a suite file or a folder of them, an asv suite, or pytest-benchmark tests", default=(),
        kind="path", sets_aside=_ALL_WORKLOADS)
    shapes: tuple[Path, ...] = flag(
        "FILE|DIR", values.many(values.path),
        "replay a model's ATen calls from operator logs or a profiler trace", default=(),
        kind="path", sets_aside=_ALL_WORKLOADS)
    model: tuple[str, ...] = flag(
        "pkg:factory|hf:ID|PATH", values.many(values.name),
        "a function that returns (model, inputs), a Hugging Face model, a .pt2 archive or a "
        "folder of subgraphs", default=(), kind="path or name", sets_aside=_ALL_WORKLOADS)
    import_: tuple[str, ...] = flag(
        "MODULE", values.listed(values.name), "time an import in a new interpreter", default=(),
        sets_aside=_ALL_WORKLOADS)
    command: tuple[str, ...] = flag(
        "CMD", values.many(values.name), "time a command, with each side's environment active",
        default=(), sets_aside=_ALL_WORKLOADS)
    setup: str = flag("CODE", values.lines, "code to run before --stmt is timed", default="")
    stmt: str = flag(
        "CODE", values.lines, "a statement to time", default="",
        sets_aside=(*_SOURCES, *_STATEMENTS))
    ref_setup: str = flag("CODE", values.lines, "--setup for the ref side alone", default="")
    new_setup: str = flag("CODE", values.lines, "--setup for the new side alone", default="")
    ref_stmt: str = flag(
        "CODE", values.lines, "--stmt for the ref side alone", default="", sets_aside=_SOURCES)
    new_stmt: str = flag(
        "CODE", values.lines, "--stmt for the new side alone", default="", sets_aside=_SOURCES)
    restore: str = flag(
        "CODE", values.lines, "code that puts the inputs back before each call", default="")
    keyword: str | None = flag(
        "EXPR", values.name, "keep the cases that match, as in 'sort and not int8'", short="-k")
    param: Mapping[str, Any] = flag(
        "K=V", values.parameters, "fix a parameter or a model's argument, as in k=64", default={})
    mode: tuple[str, ...] = flag(
        "fwd|bwd|fwd_bwd", values.listed(values.mode), "which passes to time (default: fwd)",
        default=())
    cases: int | None = flag(
        "N", values.count_of_cases, "cases for each workload and device (default: 24)")
    seed: int = flag("N", values.whole, "decides which cases are drawn", default=0)
    dtype: tuple[str, ...] = flag(
        "NAMES", values.listed(values.dtype), "draw only these dtypes", default=())
    max_numel: int | None = flag("N", values.count, "the most elements in an input (default: 32Mi)")
    threads: tuple[int, ...] = flag(
        "1,4", values.listed(values.count),
        "threads, and cores, for a CPU case; each count in turn (default: 1)", default=(),
        heading="where cases run")
    check: bool = switch(
        "whether the sides' results are compared", default=True, heading="verdicts")
    rtol: float | None = flag(
        "X", values.not_negative, "relative tolerance (default: by dtype and op)",
        heading="verdicts")
    atol: float | None = flag(
        "X", values.not_negative,
        "absolute tolerance (default: rtol times the result's typical size)", heading="verdicts")

    @property
    def sources(self) -> list[str]:
        """The options that name workloads, as far as they were used."""
        return [name for name in (*_SOURCES, *_STATEMENTS) if getattr(self, name)]

    @property
    def has_code_for_a_side(self) -> bool:
        return bool(self.ref_stmt or self.new_stmt or self.ref_setup or self.new_setup)


@dataclass(frozen=True)
class PlacementOptions(OptionGroup):
    """Which hardware is used."""

    heading = "where cases run"

    device: tuple[str, ...] = flag(
        "cpu,cuda", values.listed(values.device), "kinds of device (default: all that are usable)",
        default=(), sets_aside=("gpus", "num_gpus"))
    num_gpus: int | None = flag(
        "N", values.whole, "how many GPUs, one lane each", sets_aside=("gpus",))
    gpus: tuple[str, ...] = flag(
        "0,2", values.listed(values.name), "which GPUs: numbers as CUDA gives them, or UUIDs",
        default=(), sets_aside=("num_gpus",))
    cpus: tuple[int, ...] = flag("2-7", values.cores, "which cores, as for taskset", default=())
    ray: str | None = flag(
        "ADDRESS", values.name, "run on a Ray cluster: HOST:PORT, or auto",
        sets_aside=("cpus", "gpus"))
    max_memory: int | None = flag(
        "BYTES", values.count,
        "memory for all cases in flight, such as 8Gi (default: 80% of what is free)")
    gpu_lockdown: bool = switch("lock the GPUs' clocks for the run")

    @property
    def asks_for_gpus(self) -> bool:
        return bool(self.num_gpus or self.gpus or "cuda" in self.device)


@dataclass(frozen=True)
class VerdictOptions(OptionGroup):
    """What turns measurements into verdicts. Its fields are those of `Rules`."""

    heading = "verdicts"

    threshold: float = flag(
        "PERCENT", values.percent, "the smallest change that matters", default=5.0)
    alpha: float = flag(
        "P", values.probability, "the chance of any false alarm in a run", default=0.01)
    allow: tuple[str, ...] = flag(
        "GLOB", values.listed(values.name), "report these workloads without failing", default=())
    metric: tuple[str, ...] = flag(
        "NAMES", values.listed(values.name),
        "also measure these: instructions, or in full first_call, peak_memory or leak, which are "
        "watched anyway", default=())
    fail_on: tuple[str, ...] = flag(
        "NAMES", values.listed(values.name),
        "the metrics whose regression exits 1, or all", default=("time",))
    strict: bool = switch("exit 3 if any case is open, or most are untimed")
    min_calls: int | None = flag(
        "N", values.whole,
        "calls that a case must see, so that rare stalls show (default: 460 if calls are short)",
        heading="the run")


@dataclass(frozen=True)
class MethodOptions(OptionGroup):
    """How a case is timed."""

    heading = "the run"

    isolate: bool = switch("give each workload processes of its own", heading="where cases run")
    cache: str = flag(
        "cold|warm", values.one_of("cold", "warm"),
        "cold flushes the GPU's L2 cache before each call", default="warm",
        heading="where cases run")
    cudagraph: bool = switch("time GPU cases as replays of a CUDA graph", heading="where cases run")
    timeout: float = flag("SECONDS", values.positive, "for one request to a worker", default=60.0)
    stretch: float | None = flag(
        "SECONDS", values.not_negative,
        "how long each side runs a case in one process, so that rare and late costs show "
        "(default: up to 2 in a run of 32 cases or fewer)")
    warmup: int | None = flag(
        "N", values.whole, "untimed calls after the first (default: until it settles)")
    iter: int | None = flag(
        "N", values.count, "calls in each timed block (default: 1.5 ms of them)")


@dataclass(frozen=True)
class ControlOptions(OptionGroup):
    """What a run starts from, how far it goes, and what it keeps."""

    heading = "the run"

    from_: Path | None = flag(
        "RUN", values.path, "take what is not given from an earlier run's folder", kind="path",
        sets_aside=("ref", "new", "pr", *_ALL_WORKLOADS), heading="workloads")
    case: tuple[str, ...] = flag(
        "IDS", values.listed(values.name), "measure only these cases again", default=(),
        heading="workloads")
    budget: float | None = flag(
        "SECONDS", values.positive,
        "for the whole measurement (default: 270, more for over 100 cases)")
    findings: bool = switch(
        "whether changes are looked into: rules, reproducers and profiles", default=True)
    plant: tuple[float, ...] | None = flag(
        "PERCENTS", values.percents,
        "slowdowns that --test-variance plants, or none (default: 1.5, 2 and 4 thresholds)")
    out: Path | None = flag(
        "DIR", values.path, "the run folder (default: a new one under $ABTEST_HOME)", kind="path")
    resume: Path | None = flag("DIR", values.path, "continue the run in this folder", kind="path")
    dry_run: bool = switch("print the plan and stop")
    forecast: bool = switch("try the cases for a few seconds, print the run's likely time and stop")
    label: Mapping[str, str] = flag(
        "K=V", values.variables, "a fact to carry into the exports", default={}, heading="output")
    columns: tuple[str, ...] = flag(
        "tflops,gbps,memory",
        values.listed(values.one_of("tflops", "gbps", "memory", flops="tflops", bandwidth="gbps")),
        "more columns; memory measures each call's peak, and flags growth", default=(),
        heading="output")


@dataclass(frozen=True)
class ExportOptions(OptionGroup):
    """Where the answer goes."""

    heading = "output"

    json: Path | None = flag(
        "FILE", values.path, "write JSON; - is standard output", kind="path", if_bare="-")
    csv: Path | None = flag("FILE", values.path, "write CSV; - is standard output", kind="path")
    markdown: Path | None = flag(
        "FILE", values.path, "write Markdown that fits a PR comment", kind="path")
    junit: Path | None = flag("FILE", values.path, "write JUnit XML", kind="path")
    html: Path | None = flag("FILE", values.path, "write a page that works offline", kind="path")
    plot: Path | None = flag("FILE", values.path, "draw a .png or .svg", kind="path")
    speedscope: Path | None = flag(
        "FILE", values.path, "write the sampled profiles for speedscope", kind="path")
    pytorch_benchmark: Path | None = flag(
        "FILE", values.path, "write v3 records for PyTorch's benchmark database", kind="path")
    bencher: Path | None = flag("FILE", values.path, "write Bencher Metric Format", kind="path")
    github_benchmark: Path | None = flag(
        "FILE", values.path, "write JSON for github-action-benchmark", kind="path")
    quiet: bool = switch("print the summary alone")

    @property
    def targets(self) -> dict[str, Path]:
        """The file for each export that was asked for."""
        return {name: path for name in EXPORTS if (path := getattr(self, name))}


@dataclass(frozen=True)
class EvolutionOptions(OptionGroup):
    """The genetic search of `hunt` and `tune`."""

    heading = "the search"

    pop_size: int = flag("N", values.count_of_cases, "candidates in a generation", default=20)
    generations: int = flag("N", values.count, "how many are bred", default=10)
    crossover_rate: float = flag(
        "P", values.share, "the chance that a child has two parents", default=0.8)
    mutation_rate: float = flag(
        "P", values.share, "the chance that each of its genes changes", default=0.07)
    elites: int = flag("N", values.whole, "how many of the best live on", default=1)


@dataclass(frozen=True)
class CacheOptions(OptionGroup):
    """Where `backends` and `tune` keep their results."""

    heading = "output"

    cache_file: Path | None = flag(
        "FILE", values.path, "where results are kept (default: under $ABTEST_HOME)", kind="path",)


# fmt: on


EXPORTS = tuple(name for name in ExportOptions.flags() if name != "quiet")
"""The options that name a file to write."""
