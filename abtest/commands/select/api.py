"""`abtest.select`"""

import os
from typing import Unpack

from abtest.commands.select.options import SELECT, SelectKeywords, SelectOptions
from abtest.commands.select.results import Selected
from abtest.options.functions import read_keywords, showing_keywords
from abtest.options.groups import ExportOptions
from abtest.report.data_exports import write_data


@showing_keywords(SelectKeywords)
def select(path: str | os.PathLike[str], **options: Unpack[SelectKeywords]) -> Selected:
    """As `abtest select`: `max_templates=4`."""
    from abtest.commands.select import steps

    given = read_keywords("select", options, SELECT.flags)
    exports = ExportOptions.of(given)
    steps.check_exports(path, exports)
    selected = steps.select(path, SelectOptions.of(given))
    write_data(selected, exports)
    return selected
