"""The exports of a night."""

from dataclasses import replace

from abtest.commands.nightly.report import night_lines
from abtest.commands.nightly.state import Night
from abtest.model.results import Result
from abtest.options.groups import ExportOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import write_target, write_targets
from abtest.report.markdown import COMMENT_LIMIT, Section, as_markdown, bullets, fitted
from abtest.report.markdown.run_report import heading


def write_night(night: Night, exports: ExportOptions) -> None:
    """JSON and Markdown tell of the night. The others are of the comparison with the baseline."""
    write_data(night, exports)
    if exports.markdown:
        write_target("markdown", exports.markdown, _as_markdown(night))
    if run := night.drift or night.step:
        # The comparison alone may pass on a night that does not.
        run = replace(run, shortfalls=[*run.shortfalls, *night.gaps])
        write_targets(run, replace(exports, json=None, markdown=None))


def _shows_trouble(run: Result) -> bool:
    return run.exit_code == 1 or any(case.regressed_in for case in run.counted)


def _as_markdown(night: Night) -> str:
    items = Section("", list(bullets(night_lines(night))))
    has_reservations = not night.exit_code and bool(night.regressed_without_failing)
    top = heading(night.exit_code, "abtest nightly", has_reservations)
    summary = fitted(top, [items], "", COMMENT_LIMIT // 4)
    announced = any(alert.kind == "regression" for alert in night.alerts)
    crept = announced and night.drift and not (night.step and _shows_trouble(night.step))
    if not (run := night.drift if crept else night.step or night.drift):
        return summary
    subject = f"Against the {'previous night' if run is night.step else 'baseline'}"
    return f"{summary}\n{as_markdown(run, COMMENT_LIMIT - len(summary.encode()) - 1, subject)}"
