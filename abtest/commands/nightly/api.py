"""`abtest.nightly` and `abtest.history`"""

from typing import Unpack

from abtest.commands.nightly.history.trends import History
from abtest.commands.nightly.options import (
    HISTORY,
    NIGHTLY,
    HistoryKeywords,
    HistoryOptions,
    NightlyKeywords,
    NightlyOptions,
)
from abtest.commands.nightly.state import Night
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.options.keywords import Place
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets
from abtest.system.listener import Listener


@showing_keywords(NightlyKeywords)
def nightly(**options: Unpack[NightlyKeywords]) -> Night:
    """As `abtest nightly`: `track="git:main", state="state"`."""
    from abtest.commands.nightly import steps
    from abtest.commands.nightly.exports import write_night

    given = read_keywords("nightly", options, NIGHTLY.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    with steps.nightly(NightlyOptions.of(given), RunOptions.of(given), Listener()) as night:
        write_night(night, exports)
    return night


@showing_keywords(HistoryKeywords)
def history(state: Place = None, *workloads: str, **options: Unpack[HistoryKeywords]) -> History:
    """As `abtest history`. Its `to_dataframe` gives the trends."""
    from abtest.commands.nightly.history import steps
    from abtest.commands.nightly.history.exports import write_history

    given = read_keywords("history", {"state": state, **options}, HISTORY.flags)
    found = steps.history(HistoryOptions.of(given), workloads)
    write_history(found, ExportOptions.of(given))
    return found
