"""What a user asks of a run: one field for each flag, config key and `compare` argument."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from abtest.errors import AbtestError, suggestion
from abtest.options import values
from abtest.system.privacy import shown_variables, without_credentials

DEFAULT_OPS = ("topk", "std", "sort", "matmul")
TUNE_THRESHOLD = 2.0
MODEL_TIMEOUT_S = 600.0  # Building or compiling one takes minutes.
CASES_A_BACKEND = 3  # For each built-in op.


def _flag(
    group: str,
    metavar: str,
    read: values.Reader[Any],
    help: str,
    default: Any = None,
) -> Any:
    """A field with what is needed to read it and to show it in `--help`."""
    metadata = {"group": group, "metavar": metavar, "read": read, "help": help}
    metadata["repeats"] = default in ((), {}) or read is values.lines
    return field(default_factory=lambda: default if default != {} else {}, metadata=metadata)


def _switch(group: str, help: str, default: bool = False) -> Any:
    return _flag(group, "", values.switch, help, default)


def _name_or_table(value: Any) -> str | Mapping[str, Any]:
    return value if isinstance(value, Mapping) else values.name(value)


SIDES_GROUP = "environments"
BUILD_GROUP = "creating environments"
WORK_GROUP = "workloads"
PLACE_GROUP = "where cases run"
VERDICT_GROUP = "verdicts"
RUN_GROUP = "the run"
HUNT_GROUP = "the search"
BISECT_GROUP = "the versions"
NIGHTLY_GROUP = "the nights"
BACKEND_GROUP = "backends"
TUNE_GROUP = "tuning"
SELECT_GROUP = "templates"
EXPORT_GROUP = "output"

EXPORTS = (
    *("json", "csv", "markdown", "junit", "html", "plot"),
    *("pytorch_benchmark", "bencher", "github_benchmark"),
)
"""The options that name a file to write."""


# fmt: off
@dataclass(frozen=True)
class Options:
    ref: str | None = _flag(
        SIDES_GROUP, "ENV", values.name,
        "the reference: a name, folder or interpreter, or something to create (pip:SPEC, "
        "conda:SPEC, git:REV, requirements.txt, environment.yml, conda-lock.yml)")
    new: str | None = _flag(SIDES_GROUP, "ENV", values.name, "the environment under test")
    pr: str | None = _flag(
        SIDES_GROUP, "N", values.name, "compare ref_N with pr_N: reused, or built from the PR")
    test_variance: bool = _switch(
        SIDES_GROUP, "compare ref with itself, to see whether this machine can be trusted")
    ref_var: Mapping[str, str] = _flag(
        SIDES_GROUP, "K=V", values.variables, "set an environment variable on the ref side", {})
    new_var: Mapping[str, str] = _flag(
        SIDES_GROUP, "K=V", values.variables, "set an environment variable on the new side", {})
    path: tuple[Path, ...] = _flag(
        SIDES_GROUP, "DIR", values.many(values.path),
        "make a folder importable on both sides, after installed packages", ())

    repo: str | None = _flag(
        BUILD_GROUP, "PATH|URL", values.name,
        "the repository for --pr and git:REV (default: this checkout, else pytorch/pytorch)")
    base: str | None = _flag(BUILD_GROUP, "BRANCH", values.name, "the branch that the PR targets")
    recipe: str | Mapping[str, Any] | None = _flag(
        BUILD_GROUP, "NAME|FILE", _name_or_table,
        "how to build a commit: default, pytorch-cpu, pytorch-cuda or a TOML file")
    with_: tuple[str, ...] = _flag(
        BUILD_GROUP, "SPEC|PATH|FILE", values.many(values.name),
        "add packages to both created environments", ())
    ref_index: str | None = _flag(
        BUILD_GROUP, "URL", values.name, "the package index or conda channel for the ref side")
    new_index: str | None = _flag(
        BUILD_GROUP, "URL", values.name, "the package index or conda channel for the new side")
    python: str | None = _flag(
        BUILD_GROUP, "X.Y", values.python_version, "the Python of created environments")
    build: bool = _switch(BUILD_GROUP, "whether missing environments may be created", True)

    op: tuple[str, ...] = _flag(
        WORK_GROUP, "NAMES", values.listed(values.name),
        f"built-in workloads (default: {','.join(DEFAULT_OPS)}), or aten.NAME out of --shapes", ())
    op_collection: tuple[str, ...] = _flag(
        WORK_GROUP, "NAMES", values.listed(values.name),
        "groups of built-in workloads, as `abtest list` shows them", ())
    suite: tuple[Path, ...] = _flag(
        WORK_GROUP, "PATH", values.many(values.path),
        "a suite file or a folder of them, an asv suite, or pytest-benchmark tests", ())
    shapes: tuple[Path, ...] = _flag(
        WORK_GROUP, "FILE|DIR", values.many(values.path),
        "replay a model's ATen calls from operator logs or a profiler trace", ())
    model: tuple[str, ...] = _flag(
        WORK_GROUP, "pkg:factory|PATH", values.many(values.name),
        "a function that returns (model, inputs), a .pt2 archive or a folder of subgraphs", ())
    setup: str = _flag(WORK_GROUP, "CODE", values.lines, "code to run before --stmt is timed", "")
    stmt: str = _flag(WORK_GROUP, "CODE", values.lines, "a statement to time", "")
    restore: str = _flag(
        WORK_GROUP, "CODE", values.lines, "code that puts the inputs back before each call", "")
    from_: Path | None = _flag(
        WORK_GROUP, "RUN", values.path, "take what is not given from an earlier run's folder")
    case: tuple[str, ...] = _flag(
        WORK_GROUP, "IDS", values.listed(values.name), "measure only these cases again", ())
    keyword: str | None = _flag(
        WORK_GROUP, "EXPR", values.name, "keep the cases that match, as in 'sort and not int8'")
    param: Mapping[str, Any] = _flag(
        WORK_GROUP, "K=V", values.parameters, "fix a parameter, as in k=64", {})
    mode: tuple[str, ...] = _flag(
        WORK_GROUP, "fwd|bwd|fwd_bwd", values.listed(values.mode),
        "which passes to time (default: fwd)", ())
    cases: int | None = _flag(
        WORK_GROUP, "N", values.count, "cases for each workload and device (default: 24)")
    seed: int = _flag(WORK_GROUP, "N", values.whole, "decides which cases are drawn", 0)
    dtype: tuple[str, ...] = _flag(
        WORK_GROUP, "NAMES", values.listed(values.dtype), "draw only these dtypes", ())
    max_numel: int | None = _flag(
        WORK_GROUP, "N", values.count, "the most elements in an input (default: 32Mi)")

    device: tuple[str, ...] = _flag(
        PLACE_GROUP, "cpu,cuda", values.listed(values.device),
        "kinds of device (default: all that are usable)", ())
    num_gpus: int | None = _flag(PLACE_GROUP, "N", values.whole, "how many GPUs, one lane each")
    gpus: tuple[str, ...] = _flag(
        PLACE_GROUP, "0,2", values.listed(values.name),
        "which GPUs: numbers as CUDA gives them, or UUIDs", ())
    cpus: tuple[int, ...] = _flag(
        PLACE_GROUP, "2-7", values.cores, "which cores, as for taskset", ())
    threads: tuple[int, ...] = _flag(
        PLACE_GROUP, "1,4", values.listed(values.count),
        "threads, and cores, for a CPU case; each count in turn (default: 1)", ())
    ray: str | None = _flag(
        PLACE_GROUP, "ADDRESS", values.name, "run on a Ray cluster: HOST:PORT, or auto")
    isolate: bool = _switch(PLACE_GROUP, "give each workload processes of its own")
    max_memory: int | None = _flag(
        PLACE_GROUP, "BYTES", values.count,
        "memory for all cases in flight, such as 8Gi (default: 80% of what is free)")
    cache: str = _flag(
        PLACE_GROUP, "cold|warm", values.one_of("cold", "warm"),
        "cold flushes the GPU's L2 cache before each call", "warm")
    cudagraph: bool = _switch(PLACE_GROUP, "time GPU cases as replays of a CUDA graph")
    gpu_lockdown: bool = _switch(PLACE_GROUP, "lock the GPUs' clocks for the run")

    threshold: float = _flag(
        VERDICT_GROUP, "PERCENT", values.percent, "the smallest change that matters", 5.0)
    alpha: float = _flag(
        VERDICT_GROUP, "P", values.probability, "the chance of any false alarm in a run", 0.01)
    allow: tuple[str, ...] = _flag(
        VERDICT_GROUP, "GLOB", values.listed(values.name),
        "report these workloads without failing", ())
    strict: bool = _switch(VERDICT_GROUP, "exit 3 if any case is open, or most are untimed")
    check: bool = _switch(VERDICT_GROUP, "whether the sides' results are compared", True)
    rtol: float | None = _flag(
        VERDICT_GROUP, "X", values.not_negative, "relative tolerance (default: by dtype and op)")
    atol: float | None = _flag(
        VERDICT_GROUP, "X", values.not_negative,
        "absolute tolerance (default: rtol times the result's typical size)")

    budget: float | None = _flag(
        RUN_GROUP, "SECONDS", values.positive,
        "for the whole measurement (default: 270, more for over 100 cases)")
    timeout: float = _flag(
        RUN_GROUP, "SECONDS", values.positive, "for one request to a worker", 60.0)
    min_calls: int | None = _flag(
        RUN_GROUP, "N", values.whole,
        "calls that a case must see, so that rare stalls show (default: 460 if calls are short)")
    stretch: float | None = _flag(
        RUN_GROUP, "SECONDS", values.not_negative,
        "how long each side runs a case in one process, so that rare and late costs show "
        "(default: up to 2 in a run of 32 cases or fewer)")
    warmup: int | None = _flag(
        RUN_GROUP, "N", values.whole, "untimed calls after the first (default: until it settles)")
    iter: int | None = _flag(
        RUN_GROUP, "N", values.count, "calls in each timed block (default: 1.5 ms of them)")
    findings: bool = _switch(
        RUN_GROUP, "whether changes are looked into: rules, reproducers and profiles", True)
    plant: tuple[float, ...] | None = _flag(
        RUN_GROUP, "PERCENTS", values.percents,
        "slowdowns that --test-variance plants, or none (default: 1.5, 2 and 4 thresholds)")
    out: Path | None = _flag(
        RUN_GROUP, "DIR", values.path, "the run folder (default: a new one under $ABTEST_HOME)")
    resume: Path | None = _flag(RUN_GROUP, "DIR", values.path, "continue the run in this folder")
    dry_run: bool = _switch(RUN_GROUP, "print the plan and stop")

    pop_size: int = _flag(HUNT_GROUP, "N", values.count, "candidates in a generation", 20)
    generations: int = _flag(HUNT_GROUP, "N", values.count, "how many are bred", 10)
    crossover_rate: float = _flag(
        HUNT_GROUP, "P", values.share, "the chance that a child has two parents", 0.8)
    mutation_rate: float = _flag(
        HUNT_GROUP, "P", values.share, "the chance that each of its genes changes", 0.07)
    elites: int = _flag(HUNT_GROUP, "N", values.whole, "how many of the best live on", 1)

    good: str | None = _flag(BISECT_GROUP, "REV", values.name, "a revision without the slowdown")
    bad: str | None = _flag(BISECT_GROUP, "REV", values.name, "a revision that has it")
    envs: tuple[str, ...] = _flag(
        BISECT_GROUP, "ENV", values.many(values.name),
        "environments instead of revisions, the oldest first", ())

    track: str | None = _flag(
        NIGHTLY_GROUP, "ENV", values.name, "the moving side: git:BRANCH, pip:NAME or conda:NAME")
    baseline: str | None = _flag(
        NIGHTLY_GROUP, "ENV", values.name, "the pinned side (default: the first night's build)")
    state: Path | None = _flag(
        NIGHTLY_GROUP, "DIR", values.path,
        "all that must last between nights (default: $ABTEST_HOME/nightly)")
    explore: float = _flag(
        NIGHTLY_GROUP, "SHARE", values.share, "the part of the cases that is new each night", 0.2)
    stale_nights: int = _flag(
        NIGHTLY_GROUP, "N", values.count, "nights with no new build that are an alert", 3)
    keep_nights: int = _flag(
        NIGHTLY_GROUP, "N", values.count, "nights whose run folders are kept", 14)
    bisect: bool = _switch(NIGHTLY_GROUP, "look for each new regression's commit")
    webhook: str | None = _flag(
        NIGHTLY_GROUP, "URL", values.web_address, "post alerts there (default: $ABTEST_WEBHOOK)")
    machine: str | None = _flag(
        NIGHTLY_GROUP, "NAME|all", values.name, "whose nights to show (default: the latest's)")

    backend: tuple[str, ...] = _flag(
        BACKEND_GROUP, "NAMES", values.listed(values.name),
        "which to time (default: all built-in ones)", ())
    register: Mapping[str, str] = _flag(
        BACKEND_GROUP, "NAME=pkg:function", values.variables, "add a backend of your own", {})
    name: tuple[str, ...] = _flag(
        BACKEND_GROUP, "GLOB", values.listed(values.name), "only these models", ())
    skip: tuple[str, ...] = _flag(
        BACKEND_GROUP, "GLOB", values.listed(values.name), "leave out these models or backends", ())
    limit: int | None = _flag(BACKEND_GROUP, "N", values.count, "measure at most this many models")
    only_new: bool = _switch(BACKEND_GROUP, "measure only what is not cached")
    max_age: float | None = _flag(
        BACKEND_GROUP, "HOURS", values.not_negative, "reuse cached results up to this old")
    stats: bool = _switch(BACKEND_GROUP, "sum up all that is cached, and measure nothing")

    start: tuple[Mapping[str, Any], ...] = _flag(
        TUNE_GROUP, "K=V,K=V", values.settings, "a candidate for the first generation", ())
    restore_number: int = _flag(
        TUNE_GROUP, "N", values.whole, "start from this many of the best cached candidates", 0)
    log_generations: bool = _switch(TUNE_GROUP, "print each generation's candidates")
    cache_file: Path | None = _flag(
        TUNE_GROUP, "FILE", values.path, "where results are kept (default: under $ABTEST_HOME)")

    min_templates: int = _flag(SELECT_GROUP, "N", values.whole, "the fewest to solve for", 0)
    max_templates: int = _flag(SELECT_GROUP, "N", values.whole, "the most to solve for", 10)
    time_limit: float = _flag(
        SELECT_GROUP, "SECONDS", values.positive, "for all the solving together", 25.0)
    verbose: bool = _switch(SELECT_GROUP, "show each shape's choice")

    json: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "write JSON; - is standard output")
    csv: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "write CSV; - is standard output")
    markdown: Path | None = _flag(
        EXPORT_GROUP, "FILE", values.path, "write Markdown that fits a PR comment")
    junit: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "write JUnit XML")
    html: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "write a page that works offline")
    plot: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "draw a .png or .svg")
    pytorch_benchmark: Path | None = _flag(
        EXPORT_GROUP, "FILE", values.path, "write v3 records for PyTorch's benchmark database")
    bencher: Path | None = _flag(EXPORT_GROUP, "FILE", values.path, "write Bencher Metric Format")
    github_benchmark: Path | None = _flag(
        EXPORT_GROUP, "FILE", values.path, "write JSON for github-action-benchmark")
    label: Mapping[str, str] = _flag(
        EXPORT_GROUP, "K=V", values.variables, "a fact to carry into the exports", {})
    columns: tuple[str, ...] = _flag(
        EXPORT_GROUP, "tflops,gbps,memory",
        values.listed(values.one_of("tflops", "gbps", "memory", flops="tflops", bandwidth="gbps")),
        "more columns; memory measures each call's peak, and flags growth", ())
    quiet: bool = _switch(EXPORT_GROUP, "print the summary alone")
    # fmt: on

    given: frozenset[str] = frozenset()
    """The fields that were set, as opposed to left at their defaults."""

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Check and convert raw values. None stands for the default."""
        read = {field_name(key): value for key, value in given.items() if value is not None}
        return cls(given=frozenset(read), **{k: read_value(k, v) for k, v in read.items()})

    def changed(self, **own: Any) -> Self:
        """As if these had been given."""
        return replace(self, **own, given=self.given | own.keys())

    def without(self, names: Collection[str]) -> Self:
        """As if these had not."""
        defaults = {name: getattr(Options(), name) for name in names}
        return replace(self, **defaults, given=self.given - set(names))


FLAGS = {spec.name: spec for spec in fields(Options) if spec.metadata}


def flags_in(*groups: str) -> tuple[str, ...]:
    return tuple(name for name, spec in FLAGS.items() if spec.metadata["group"] in groups)


def as_stored(options: Options, names: Iterable[str]) -> dict[str, Any]:
    """As JSON that `Options.read` takes, with absolute paths and without secrets."""

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return [plain(name, item) for item in value]
        if name in ("ref_var", "new_var", "label"):
            return shown_variables(value)
        if isinstance(value, Path):
            return str(value.absolute())
        is_address = FLAGS[name].metadata["group"] in (BUILD_GROUP, BISECT_GROUP)
        return without_credentials(value) if is_address and isinstance(value, str) else value

    return {name: plain(name, getattr(options, name)) for name in names}


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def field_name(key: str) -> str:
    """The field that a config key or keyword argument stands for."""
    name = key.lower().replace("-", "_")
    name = {"with": "with_", "from": "from_", "k": "keyword"}.get(name, name)
    if name not in FLAGS:
        raise AbtestError(f"Unknown option {key!r}.{suggestion(name, FLAGS)}")
    return name


def read_value(name: str, value: Any) -> Any:
    try:
        return FLAGS[name].metadata["read"](value)
    except ValueError as error:
        end = "" if str(error).endswith("?") else "."
        raise AbtestError(f"{flag_of(name)}: {error}{end}") from error
