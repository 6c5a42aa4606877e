"""`abtest.compare`"""

from typing import Unpack

from abtest.commands.run.options import RUN, RunKeywords
from abtest.model.results import Result
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.options.keywords import Place
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets, write_targets
from abtest.run.comparison import run
from abtest.system.listener import Listener


@showing_keywords(RunKeywords)
def compare(ref: Place = None, new: Place = None, **options: Unpack[RunKeywords]) -> Result:
    """Measure two environments. Each flag of `abtest run` is a keyword: `op=["sort"], cases=8`.

    Prints nothing and reads no config file. Bad input raises `AbtestError`. Ctrl-C returns what is
    known, with `interrupted` set.
    """
    given = read_keywords("compare", {"ref": ref, "new": new, **options}, RUN.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    result = run(RunOptions.of(given), Listener())
    assert result
    write_targets(result, exports)
    return result
