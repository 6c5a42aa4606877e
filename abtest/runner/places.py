"""Where a job runs: on this machine, or with `--ray` on a cluster."""

from abtest.listener import Listener
from abtest.runner.bench import Bench
from abtest.runner.job import Job
from abtest.runner.local_bench import LocalBench


def bench_for(job: Job, listener: Listener) -> Bench:
    if not job.options.ray:
        return LocalBench(job, listener)
    from abtest.runner.cluster.bench import ClusterBench  # Ray is an extra, and slow to import.

    return ClusterBench(job, listener)
