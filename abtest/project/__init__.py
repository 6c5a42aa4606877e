"""A project's own benchmarks: where they are, what they need, and which reach a change."""
