"""Hold a result, and all that can be reached from it, to what the release's classes exposed.

`offered/classes.yml` gives each attribute a kind, such as "list of CaseResult". The walk follows
those kinds, so today's classes may have any name and live anywhere.
"""

from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path

import pandas

from tests.promises.released import offered
from tests.promises.signatures import parameters_of, takes_the_same_calls

_PLAIN = {
    "text": str,
    "number": Real,
    "flag": bool,
    "path": Path,
    "table": pandas.DataFrame,
    "anything": object,
}
_GIVE_ROWS = ("rows", "to_dataframe", "to_json", "summary", "case_columns")


class Inspection:
    def __init__(self):
        self.broken = set()
        self.classes_met = set()
        self.keys_returned = {}

    def check(self, value, kind, place=""):
        place = place or kind
        if kind.startswith("optional "):
            if value is not None:
                self.check(value, kind.removeprefix("optional "), place)
        elif kind.startswith("list of "):
            if self._expect(_is_list(value), value, kind, place):
                for item in value:
                    self.check(item, kind.removeprefix("list of "), place)
        elif kind.startswith("mapping to "):
            if self._expect(isinstance(value, Mapping), value, kind, place):
                for item in value.values():
                    self.check(item, kind.removeprefix("mapping to "), place)
        elif kind in _PLAIN:
            self._expect(isinstance(value, _PLAIN[kind]), value, kind, place)
        else:
            self._check_object(value, kind)

    def _expect(self, holds, value, kind, place):
        if not holds:
            self.broken.add(f"{place}: expected {kind}, got {type(value).__name__}")
        return holds

    def _check_object(self, value, class_name):
        self.classes_met.add(class_name)
        for name, promise in offered("classes")[class_name].items():
            place = f"{class_name}.{name}"
            if not hasattr(value, name):
                self.broken.add(f"{place} is gone")
            elif isinstance(promise, str):
                self.check(getattr(value, name), promise, place)
            else:
                self._check_method(getattr(value, name), promise, place)

    def _check_method(self, method, promise, place):
        if not takes_the_same_calls(promise["takes"], parameters_of(method)):
            self.broken.add(f"{place} took {promise['takes']}, and takes {parameters_of(method)}")
        elif all("=" in word for word in promise["takes"]):
            self.check(returned := method(), promise["gives"], f"{place}()")
            if place.endswith(_GIVE_ROWS):
                rows = returned if isinstance(returned, list) else [returned]
                keys = [*self.keys_returned.get(place, ()), *(key for row in rows for key in row)]
                self.keys_returned[place] = list(dict.fromkeys(keys))


def _is_list(value):
    return isinstance(value, Collection) and not isinstance(value, str | Mapping)
