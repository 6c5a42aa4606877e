import json
import math
import re

import pytest

from abtest.model.case import Case, Check, TensorSpec
from abtest.model.records import Timing
from abtest.system.serial import from_data, to_data

CASE = Case(
    "add",
    "",
    "x + n",
    {"n": 1, "scale": 1.0, "limit": math.inf},
    {"x": TensorSpec.plain((2, 3), "float32", range=(0, 1.5))},
    planted=1,
    requires=("torch",),
    check=Check(rtol=0),
)


def stored(value):
    return json.loads(json.dumps(to_data(value)))


def test_a_stored_case_keeps_its_id_and_its_text():
    read = from_data(Case, stored(CASE))
    assert (read, read.id) == (CASE, CASE.id)
    assert json.dumps(to_data(read)) == json.dumps(to_data(CASE))


def test_a_sequence_is_read_as_a_list_and_may_hold_nan():
    [timing] = from_data(list[Timing], stored([Timing(1, (0.5, math.nan))]))
    assert timing.wall[:1] == [0.5]
    assert math.isnan(timing.wall[1])


def test_an_absent_key_takes_its_default():
    assert from_data(Timing, {"loops": 1, "wall": []}) == Timing(1, [])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "expected keys and values but found None"),
        ({"loops": 1}, "required field missing at wall"),
        ({"loops": 1, "wall": [], "colour": 1}, "extra fields found (colour)"),
        ({"loops": 1, "wall": [1, "2"]}, "expected a number but found '2' at wall[1]"),
        ({"loops": 1, "wall": [], "notes": {"a": 1}}, "expected text but found 1 at notes['a']"),
        ({"loops": 1, "wall": None}, "at wall"),
    ],
)
def test_damage_is_named_with_its_place(data, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        from_data(Timing, data)
