"""From many changed cases to a few statements, each with an example and a profile."""
