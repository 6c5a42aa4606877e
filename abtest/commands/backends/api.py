"""`abtest.backends`"""

from typing import Unpack

from abtest.commands.backends.options import BACKENDS, BackendOptions, BackendsKeywords
from abtest.commands.backends.results import Speedups
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.options.keywords import Place
from abtest.options.run import RunOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import check_targets
from abtest.system.listener import Listener


@showing_keywords(BackendsKeywords)
def backends(ref: Place = None, new: Place = None, **options: Unpack[BackendsKeywords]) -> Speedups:
    """As `abtest backends`: `model="pkg:factory", backend=["inductor"]`."""
    from abtest.commands.backends import steps

    given = read_keywords("backends", {"ref": ref, "new": new, **options}, BACKENDS.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    found = steps.backends(BackendOptions.of(given), RunOptions.of(given), Listener())
    write_data(found, exports)
    return found
