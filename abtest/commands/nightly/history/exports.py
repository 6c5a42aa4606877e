"""The exports of the history."""

from abtest.commands.nightly.history.page import as_html
from abtest.commands.nightly.history.trends import History
from abtest.options.groups import ExportOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import write_target


def write_history(history: History, exports: ExportOptions) -> None:
    write_data(history, exports)
    if exports.html:
        write_target("html", exports.html, as_html(history))
