"""Tell a suite's author where a mistake is."""

from collections.abc import Iterator
from contextlib import contextmanager

from abtest.errors import AbtestError


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where a ValueError arose. Nested uses give the whole path, outermost first."""
    try:
        yield
    except ValueError as error:
        end = "" if str(error).endswith((".", "?")) else "."
        raise AbtestError(f"{place}: {error}{end}") from error
    except AbtestError as error:
        raise AbtestError(f"{place}, {error}") from error
