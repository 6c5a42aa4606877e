"""What `abtest run` takes."""

from abtest.options.command import EXIT_CODES, Command, flags_for
from abtest.options.keywords import (
    CheckKeywords,
    ComparingKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    Names,
    Number,
    Numbers,
    Place,
    Places,
    PullRequestKeywords,
    ReportKeywords,
    Switch,
)


class RunKeywords(
    ComparingKeywords,
    PullRequestKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    CheckKeywords,
    ReportKeywords,
    total=False,
):
    test_variance: Switch
    shapes: Places
    model: Places
    cases: Number
    from_: Place
    case: Names
    findings: Switch
    plant: Numbers
    resume: Place


RUN = Command(
    name="run",
    summary="compare two environments (the default)",
    module="abtest.commands.run.cli",
    listed_at=10,
    flags=flags_for(RunKeywords, also=("ref", "new", "dry_run", "forecast")),
    usage=(
        "abtest [run] (--ref ENV --new ENV | --pr N | --ref ENV --test-variance) [flags]\n"
        "       abtest [run] --ref-stmt CODE --new-stmt CODE [flags]"
    ),
    epilog=EXIT_CODES,
    examples={
        "abtest --pr 1128": "in a project's clone: its own benchmarks, before and after a PR",
        "abtest --ref old_env --new new_env --suite benchmarks/": "weigh an upgrade",
        "abtest --ref-stmt 'sorted(range(99))' --new-stmt 'list(range(99))'": "two ways to do it",
    },
    common=(
        "ref",
        "new",
        "pr",
        "suite",
        "setup",
        "stmt",
        "op",
        "keyword",
        "threshold",
        "budget",
        "html",
        "json",
    ),
)
COMMANDS = [RUN]
