"""`abtest.bisect`"""

from typing import Unpack

from abtest.bisection.options import VersionOptions
from abtest.bisection.results import Bisected
from abtest.commands.bisect.options import BISECT, BisectKeywords
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.options.run import RunOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import check_targets
from abtest.system.listener import Listener


@showing_keywords(BisectKeywords)
def bisect(**options: Unpack[BisectKeywords]) -> Bisected:
    """As `abtest bisect`: `repo=".", good="v1", bad="main"`, or `envs=[...]`."""
    from abtest.bisection.bisect import bisect

    given = read_keywords("bisect", options, BISECT.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    result = bisect(VersionOptions.of(given), RunOptions.of(given), Listener())
    assert result
    write_data(result, exports)
    return result
