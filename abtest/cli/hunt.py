"""`abtest hunt`"""

import argparse

from abtest.cli.run import run_and_show
from abtest.runner.hunt import hunt


def main(parsed: argparse.Namespace) -> int:
    return run_and_show(parsed, hunt)
