"""Printing, progress and signals. Only the command line uses it."""
