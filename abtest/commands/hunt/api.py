"""`abtest.hunt`"""

from typing import Unpack

from abtest.commands.hunt.options import HUNT, HuntKeywords
from abtest.model.results import Result
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import EvolutionOptions, ExportOptions
from abtest.options.keywords import Place
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets, write_targets
from abtest.system.listener import Listener


@showing_keywords(HuntKeywords)
def hunt(ref: Place = None, new: Place = None, **options: Unpack[HuntKeywords]) -> Result:
    """As `abtest hunt`. The result's cases are the winners, measured afresh."""
    from abtest.commands.hunt import steps

    given = read_keywords("hunt", {"ref": ref, "new": new, **options}, HUNT.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    result = steps.hunt(RunOptions.of(given), EvolutionOptions.of(given), Listener())
    assert result
    write_targets(result, exports)
    return result
