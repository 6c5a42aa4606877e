"""Find the versions at which something got slower: what `bisect` and `nightly` share."""
