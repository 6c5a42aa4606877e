"""What `abtest bisect` takes."""

from abtest.bisection.options import VersionOptions
from abtest.options.command import EXIT_CODES, Command, flags_for
from abtest.options.keywords import (
    ComparingKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    Name,
    Names,
    Number,
    Place,
    Places,
    Switch,
)


class BisectKeywords(ComparingKeywords, ExecutionKeywords, HardwareKeywords, total=False):
    good: Name
    bad: Name
    envs: Places
    packages: Switch
    ref: Place
    new: Place
    shapes: Places
    model: Places
    cases: Number
    from_: Place
    case: Names
    resume: Place


BISECT: Command = Command(
    name="bisect",
    summary="find the commit, release or package that made something worse",
    module="abtest.commands.bisect.cli",
    listed_at=50,
    flags=flags_for(BisectKeywords, [VersionOptions], also=("dry_run",)),
    usage=(
        "abtest bisect (--good REV --bad REV | --envs ENV ENV ...) [flags]\n"
        "       abtest bisect --packages --ref ENV --new ENV [flags]"
    ),
    epilog=EXIT_CODES,
    examples={
        "abtest bisect --good v1.0 --bad main --from RUN": "the commit behind a run's regression",
        "abtest bisect --packages --from RUN": "the upgraded package behind it",
    },
    common=(
        "good",
        "bad",
        "envs",
        "packages",
        "ref",
        "new",
        "from_",
        "repo",
        "suite",
        "setup",
        "stmt",
        "threshold",
        "resume",
        "json",
    ),
    # The config's two sides are a run's, and count only where two are wanted.
    configurable=lambda parsed: (
        BISECT.flags.keys() - (set() if parsed.packages else {"ref", "new"})
    ),
)
COMMANDS = [BISECT]
