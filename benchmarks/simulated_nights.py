"""A made-up history of any length, for tests and for timing `abtest history`."""

import math
import random
from datetime import date, timedelta

from abtest.commands.nightly.state import Version
from abtest.commands.nightly.storage import Measured, StateFolder, StoredCase
from abtest.model.case import Case
from abtest.model.results import CaseResult, Change, Reading
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import decide_once


def measured(case, log_ratio, rng, noise=0.005, threshold=0.05):
    estimate = Estimate(log_ratio + rng.gauss(0, noise), noise**2, 0, 20, 8)
    verdict = decide_once(estimate, threshold, 1e-4)
    reading = Reading(verdict, Change.of(estimate), 1e-3, 1e-3 * math.exp(estimate.value), estimate)
    return CaseResult(case, verdict, {"wall": reading}, threshold=threshold)


def write_history(path, nights, workloads, cases, log_time, baseline_of=None, machine_of=None):
    """`log_time(night, case)` is the truth, and None where the case is not measured."""
    rng, folder = random.Random(0), StateFolder(path)
    path.mkdir(parents=True)
    folder.create()
    state = folder.state()
    every = [Case(name, "", "pass", {"n": n}) for name in workloads for n in range(cases)]
    for night in range(1, nights + 1):
        base = baseline_of(night) if baseline_of else 1
        own = [case for case in every if log_time(night, case) is not None]
        ratios = (
            {
                c.id: measured(c, log_time(night, c) - log_time(old, c), rng, 0.02)
                for c in own
                if log_time(old, c) is not None
            }
            for old in (max(1, night - 1), base)
        )
        about = {
            "number": night,
            "time": f"{date(2025, 1, 1) + timedelta(night - 1)}T02:00:00+0000",
            "version": f"pip:demo=={night}",
            "title": "",
            "baseline": f"pip:demo=={base}",
            "machine": machine_of(night) if machine_of else "Some CPU",
        }
        state.nights, state.previous = night, Version(about["version"], night)
        state.baseline = Version(about["baseline"], base)
        stored = [StoredCase(c.id, c.workload, c.device, f"n={c.params['n']}") for c in own]
        folder.save(state, Measured(about, stored, *ratios))
    return path
