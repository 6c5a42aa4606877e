"""Where a comparison runs: on this machine, or with `--ray` on a cluster."""

from abtest.bench.hardware import Hardware, find_hardware
from abtest.bench.interface import Bench
from abtest.bench.local import LocalBench
from abtest.bench.setup import Setup
from abtest.options.groups import PlacementOptions
from abtest.system.listener import Listener

# Ray is an extra, and slow to import, so the cluster's modules are imported only when needed.


def hardware_for(placement: PlacementOptions) -> Hardware:
    if not placement.ray:
        return find_hardware(placement)
    from abtest.bench.cluster.connection import cluster_hardware

    return cluster_hardware(placement)


def bench_for(setup: Setup, listener: Listener) -> Bench:
    if not setup.placement.ray:
        return LocalBench(setup, listener)
    from abtest.bench.cluster.bench import ClusterBench

    return ClusterBench(setup, listener)
