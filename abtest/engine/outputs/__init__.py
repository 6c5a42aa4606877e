"""Whether the two sides' results are the same."""
