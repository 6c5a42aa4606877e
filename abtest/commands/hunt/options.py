"""What `abtest hunt` takes."""

from abtest.options.command import EXIT_CODES, Command, flags_for
from abtest.options.groups import EvolutionOptions
from abtest.options.keywords import (
    CheckKeywords,
    ComparingKeywords,
    EvolutionKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    Place,
    PullRequestKeywords,
    ReportKeywords,
    Switch,
)


class HuntKeywords(
    ComparingKeywords,
    PullRequestKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    CheckKeywords,
    ReportKeywords,
    EvolutionKeywords,
    total=False,
):
    test_variance: Switch
    from_: Place
    findings: Switch


HUNT = Command(
    name="hunt",
    summary="search workloads for their worst slowdown, or the worst of a --metric",
    module="abtest.commands.hunt.cli",
    listed_at=40,
    flags=flags_for(HuntKeywords, [EvolutionOptions], also=("ref", "new", "dry_run")),
    usage="abtest hunt (--ref ENV --new ENV | --pr N | --from RUN) [flags]",
    epilog=EXIT_CODES,
    examples={"abtest hunt --from RUN": "go on from a run's worst cases"},
    common=(
        "ref",
        "new",
        "pr",
        "from_",
        "op",
        "suite",
        "metric",
        "generations",
        "budget",
        "html",
        "json",
    ),
)
COMMANDS = [HUNT]
