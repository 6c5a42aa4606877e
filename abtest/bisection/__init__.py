"""Find the versions at which something got worse: what `bisect` and `nightly` share."""
