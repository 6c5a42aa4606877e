"""`abtest.load`"""

import os
from pathlib import Path
from typing import Unpack

from abtest.commands.report.options import LoadKeywords
from abtest.commands.report.steps import read_result
from abtest.model.results import Result
from abtest.options.command import flags_for
from abtest.options.functions import read_keywords, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.report.exports import write_targets


@showing_keywords(LoadKeywords)
def load(*paths: str | os.PathLike[str], **options: Unpack[LoadKeywords]) -> Result:
    """Open a run folder, or compare two pickles, as `abtest report` does: `threshold=2`."""
    given = read_keywords("load", options, flags_for(LoadKeywords))
    result = read_result([Path(path) for path in paths], given)
    write_targets(result, ExportOptions.of(given))
    return result
