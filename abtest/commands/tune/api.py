"""`abtest.tune` and `abtest.best_options`"""

from collections.abc import Mapping
from typing import Any, Unpack

from abtest.commands.tune.lookup import Wanted, best_cached
from abtest.commands.tune.options import TUNE, BestOptionsKeywords, TuneKeywords, TuneOptions
from abtest.commands.tune.results import Tuned
from abtest.options import values
from abtest.options.command import flags_for
from abtest.options.functions import read_keywords, refuse_dry_run, showing_keywords
from abtest.options.groups import CacheOptions, EvolutionOptions, ExportOptions
from abtest.options.keywords import Place
from abtest.options.run import RunOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import check_targets
from abtest.system.listener import Listener


@showing_keywords(TuneKeywords)
def tune(ref: Place = None, **options: Unpack[TuneKeywords]) -> Tuned:
    """As `abtest tune`: `suite="kernels.toml"`."""
    from abtest.commands.tune import steps

    given = read_keywords("tune", {"ref": ref, **options}, TUNE.flags)
    refuse_dry_run(given)
    exports = ExportOptions.of(given)
    check_targets(exports)
    tuned = steps.tune(
        TuneOptions.of(given), EvolutionOptions.of(given), RunOptions.of(given), Listener()
    )
    write_data(tuned, exports)
    return tuned


@showing_keywords(BestOptionsKeywords)
def best_options(
    workload: str,
    params: Mapping[str, Any],
    k: int = 1,
    hardware: str | None = None,
    **options: Unpack[BestOptionsKeywords],
) -> list[dict[str, Any]]:
    """The best `k` that `tune` cached for this shape on hardware like this machine's, or none.

    `cache_file`, `mode`, `device`, `threads` and `ref` narrow it as their flags would. The newest
    tuning that fits is taken. `hardware` may name another, or be "any".
    """
    given = read_keywords("best_options", options, flags_for(BestOptionsKeywords, [CacheOptions]))
    wanted = Wanted(
        workload=workload,
        params=values.parameters(params),
        hardware=hardware,
        modes=given.get("mode", ()),
        devices=given.get("device", ()),
        threads=given.get("threads", ()),
        environment_name=given.get("ref"),
    )
    return best_cached(given.get("cache_file"), wanted)[:k]
