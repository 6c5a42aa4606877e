"""`abtest hunt`"""

import argparse

from abtest.commands.hunt.steps import hunt
from abtest.commands.run.cli import run_and_show


def main(parsed: argparse.Namespace) -> int:
    return run_and_show(parsed, hunt)
