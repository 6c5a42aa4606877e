"""Random data that a suite makes on import must not depend on which case came first."""

import contextlib
import random
import sys


def reseed() -> None:
    random.seed(0)
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["numpy"].random.seed(0)
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["torch"].manual_seed(0)
