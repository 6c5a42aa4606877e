"""abtest under kills, on inputs past its limits, and on hosts that share nothing."""
