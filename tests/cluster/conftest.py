from tests.cluster.nodes import cluster  # noqa: F401
