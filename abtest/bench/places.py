"""Where a job runs: on this machine, or with `--ray` on a cluster."""

from abtest.bench.interface import Bench
from abtest.bench.local import LocalBench
from abtest.run.plan import RunPlan
from abtest.system.listener import Listener


def bench_for(job: RunPlan, listener: Listener) -> Bench:
    if not job.options.ray:
        return LocalBench(job, listener)
    from abtest.bench.cluster.bench import ClusterBench  # Ray is an extra, and slow to import.

    return ClusterBench(job, listener)
