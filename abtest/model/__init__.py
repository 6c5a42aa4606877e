"""Plain data: cases, what a run records, and what it concludes."""
