"""Profile both sides of a case: by sampling, and by the profilers of Python and torch."""
