from tests.bench.cluster.nodes import cluster  # noqa: F401
