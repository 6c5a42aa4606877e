"""Two sides, started and ready to measure: on this machine, or on a Ray cluster."""
