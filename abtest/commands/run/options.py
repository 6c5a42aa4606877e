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
    flags=flags_for(RunKeywords, also=("ref", "new", "dry_run")),
    usage=(
        "abtest [run] (--ref ENV --new ENV | --pr N | --ref ENV --test-variance) [flags]\n"
        "       abtest [run] --ref-stmt CODE --new-stmt CODE [flags]"
    ),
    epilog=EXIT_CODES.replace(", 3", ",\n  3"),
)
COMMANDS = [RUN]
