"""From the tables of a suite file to workloads, for the catalog and for users alike."""
