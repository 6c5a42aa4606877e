"""Run in a worker, as a stored case's setup is: write down what `_abtest_worker.helpers` holds."""

import importlib
import inspect
import json
import pkgutil
import sys
from unittest import mock

from signatures import parameters_of


def write(file):
    helpers, found = importlib.import_module("_abtest_worker.helpers"), {}
    with mock.patch.dict(sys.modules, torch=mock.MagicMock(), pytest=mock.MagicMock()):
        for entry in pkgutil.iter_modules(helpers.__path__):
            module = importlib.import_module(f"{helpers.__name__}.{entry.name}")
            found[entry.name] = _public_functions(module)
    with open(file, "w") as stream:
        json.dump(found, stream)


def _public_functions(module):
    found = {}
    for name, member in vars(module).items():
        is_code = inspect.isfunction(member) or inspect.isclass(member)
        if name.startswith("_") or not is_code or "_abtest_worker" not in member.__module__:
            continue
        found[name] = {"takes": parameters_of(member), "from": member.__module__}
        for method_name, method in inspect.getmembers(member, inspect.isfunction):
            if method_name == "__call__" or not method_name.startswith("_"):
                about = {"takes": parameters_of(method), "from": member.__module__}
                found[f"{name}.{method_name}"] = about
    return found
