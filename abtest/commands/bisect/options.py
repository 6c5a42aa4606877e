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
)


class BisectKeywords(ComparingKeywords, ExecutionKeywords, HardwareKeywords, total=False):
    good: Name
    bad: Name
    envs: Places
    shapes: Places
    model: Places
    cases: Number
    from_: Place
    case: Names
    resume: Place


BISECT = Command(
    name="bisect",
    summary="find the commits, or the releases, that made something slower, or worse in a metric",
    module="abtest.commands.bisect.cli",
    listed_at=50,
    flags=flags_for(BisectKeywords, [VersionOptions], also=("dry_run",)),
    usage="abtest bisect (--good REV --bad REV | --envs ENV ENV ...) [flags]",
    epilog=EXIT_CODES,
)
COMMANDS = [BISECT]
