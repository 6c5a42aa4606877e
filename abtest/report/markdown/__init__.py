"""GitHub's Markdown: the report, and the pieces that any such document is made of."""

from abtest.report.markdown.fitting import COMMENT_LIMIT, Section, fitted
from abtest.report.markdown.run_report import as_markdown
from abtest.report.markdown.syntax import Markdown, bullets, code, escape, table

__all__ = [
    "COMMENT_LIMIT", "Markdown", "Section", "as_markdown", "bullets", "code", "escape", "fitted",
    "table",
]  # fmt: skip
