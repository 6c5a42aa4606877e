"""The Python interface."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from abtest.bisection.results import Bisected
from abtest.commands.backends.results import Speedups
from abtest.commands.nightly.history.trends import History
from abtest.commands.nightly.state import Night
from abtest.commands.select.results import Selected
from abtest.commands.tune.results import Tuned
from abtest.errors import AbtestError
from abtest.model.results import Result
from abtest.options import Options, values
from abtest.report import exports
from abtest.report.data_exports import write_data
from abtest.run.comparison import run
from abtest.run.conclude import stored_result
from abtest.system.listener import Listener

Place = str | os.PathLike[str] | None


def compare(
    ref: Place = None,
    new: Place = None,
    **options: Any,
) -> Result:
    """Measure two environments. Each flag of `abtest run` is a keyword: `op=["sort"], cases=8`.

    Prints nothing and reads no config file. Bad input raises `AbtestError`. Ctrl-C returns what is
    known, with `interrupted` set.
    """
    return _measured(run, ref, new, options)


def hunt(
    ref: Place = None,
    new: Place = None,
    **options: Any,
) -> Result:
    """As `abtest hunt`. The result's cases are the winners, measured afresh."""
    from abtest.commands.hunt.steps import hunt

    return _measured(hunt, ref, new, options)


def bisect(**options: Any) -> Bisected:
    """As `abtest bisect`: `repo=".", good="v1", bad="main"`, or `envs=[...]`."""
    from abtest.bisection.bisect import bisect

    read = _for_real(options)
    result = bisect(read, Listener())
    assert result
    write_data(result, read)
    return result


def nightly(**options: Any) -> Night:
    """As `abtest nightly`: `track="git:main", state="state"`."""
    from abtest.commands.nightly.exports import write_night
    from abtest.commands.nightly.steps import nightly

    night = nightly(read := _for_real(options), Listener())
    write_night(night, read)
    return night


def history(state: Place = None, *workloads: str, **options: Any) -> History:
    """As `abtest history`. Its `to_dataframe` gives the trends."""
    from abtest.commands.nightly.exports import write_history
    from abtest.commands.nightly.history.steps import history

    read = Options.read({"state": state and os.fspath(state), **options})
    write_history(found := history(read, workloads), read)
    return found


def backends(ref: Place = None, new: Place = None, **options: Any) -> Speedups:
    """As `abtest backends`: `model="pkg:factory", backend=["inductor"]`."""
    from abtest.commands.backends.steps import backends

    read = _for_real({"ref": ref and os.fspath(ref), "new": new and os.fspath(new), **options})
    write_data(found := backends(read, Listener()), read)
    return found


def tune(ref: Place = None, **options: Any) -> Tuned:
    """As `abtest tune`: `suite="kernels.toml"`."""
    from abtest.commands.tune.steps import tune

    read = _for_real({"ref": ref and os.fspath(ref), **options})
    write_data(tuned := tune(read, Listener()), read)
    return tuned


def best_options(
    workload: str,
    params: Mapping[str, Any],
    k: int = 1,
    hardware: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """The best `k` that `tune` cached for this shape on hardware like this machine's, or none.

    `cache_file`, `mode`, `device`, `threads` and `ref` narrow it as their flags would. The newest
    tuning that fits is taken. `hardware` may name another, or be "any".
    """
    from abtest.commands.tune.steps import best_options

    return best_options(workload, values.parameters(params), k, Options.read(options), hardware)


def select(path: str | os.PathLike[str], **options: Any) -> Selected:
    """As `abtest select`: `max_templates=4`."""
    from abtest.commands.select.steps import select

    write_data(selected := select(path, read := Options.read(options)), read)
    return selected


def _for_real(options: Mapping[str, Any]) -> Options:
    if (read := Options.read(options)).dry_run:
        raise AbtestError("A dry run has no result: use the command line for one.")
    return read


def _measured(
    measure: Callable[[Options, Listener], Result | None],
    ref: Place,
    new: Place,
    options: Mapping[str, Any],
) -> Result:
    read = _for_real({"ref": ref and os.fspath(ref), "new": new and os.fspath(new), **options})
    result = measure(read, Listener())
    assert result
    exports.write_targets(result, read)
    return result


def load(*paths: str | os.PathLike[str], **options: Any) -> Result:
    """Open a run folder, or compare two pickles, as `abtest report` does: `threshold=2`."""
    read = Options.read(options)
    result = stored_result([Path(path) for path in paths], read)
    exports.write_targets(result, read)
    return result
