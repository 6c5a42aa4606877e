"""The same lanes on the nodes of a Ray cluster. Only records cross the network."""
