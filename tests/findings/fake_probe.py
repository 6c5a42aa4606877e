"""Measure drawn cases on the fake machine, each with a truth that follows from its parameters."""

from dataclasses import replace

from tests.fake import Noise, run_fake

MIB = 2**20
QUIET = Noise(drift=0.0, block=0.002, process=0.001, parent=0.0)


def run_cases(cases, truth_of, seed=0, **how):
    # The fake knows a case by its workload.
    renamed = [replace(case, workload=case.id) for case in cases]
    truths = {case.id: truth_of(case) for case in cases}
    run = run_fake(truths, seed, noise=QUIET, cases=renamed, **(how or {"watches": True}))
    return [replace(run[case.id], case=case) for case in cases]


class FakeProbe:
    def __init__(self, truth_of, metric):
        self.truth_of, self.metric, self.calls = truth_of, metric, 0

    def __call__(self, cases, replicates):
        self.calls += 1
        how = {"only_metric": self.metric, "metric": (self.metric,)}
        results = run_cases(cases, self.truth_of, self.calls, **how)
        return [result.by(self.metric) for result in results]
