"""Searches that call a measuring function: findings, shrinking, hunting and bisecting."""
