"""What `import abtest` offers: one line for each command's folder."""

# isort: skip_file
from abtest.commands.backends.api import backends as backends
from abtest.commands.bisect.api import bisect as bisect
from abtest.commands.hunt.api import hunt as hunt
from abtest.commands.nightly.api import history as history, nightly as nightly
from abtest.commands.report.api import load as load
from abtest.commands.run.api import compare as compare
from abtest.commands.select.api import select as select
from abtest.commands.tune.api import best_options as best_options, tune as tune
from abtest.errors import AbtestError as AbtestError
from abtest.model.results import Result as Result
