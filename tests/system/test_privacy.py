import reprlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest.system.privacy import scrubbed, secrets_in, shown_variables, without_credentials


def test_a_secret_is_hidden_line_by_line_and_when_cut_short():
    token = "fake_AAAABBBBCCCCDDDDEEEEFFFFGGGGHHHHIIII"
    secrets = secrets_in(
        {"MY_TOKEN": token, "DEPLOY_KEY": "first-line\nsecond-line", "A": "public"}
    )
    assert scrubbed("second-line is public", secrets) == "(hidden) is public"
    assert scrubbed(reprlib.repr(token), secrets) == "'(hidden)...(hidden)'"


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("ANYTHING", "8", True),
        ("ANYTHING", "off", True),
        ("ATEN_CPU_CAPABILITY", "avx2", True),
        ("LD_PRELOAD", "/usr/lib/libjemalloc.so", True),
        ("ANYTHING", "hunter2", False),
        ("TORCH_HUB", "hunter2", False),
        ("DOOR_PIN", "1234", False),
        ("ACCOUNT", "4111111111111111", False),
        ("XLA_FLAGS", "--cache=s3://u:p@host", False),
    ],
)
def test_only_a_plainly_harmless_value_is_shown(name, value, is_shown):
    assert shown_variables({name: value}) == {name: value if is_shown else "(hidden)"}


@given(
    st.sampled_from(
        [
            "https://{}@h/p",
            "redis://:{}@h",
            "s3://u:{}@h",
            "http://h/p?a=1&sig={}#egg=x",
            "https://h/t/{}/c",
        ]
    ),
    st.text("abcXYZ019-_", min_size=6).map("s3cr3t{}".format),
)
def test_no_address_keeps_its_secret(form, secret):
    address = form.format(secret)
    assert secret not in without_credentials(f"see {address}.")
    assert scrubbed(f"bad {secret}", secrets_in({}, text=address)) == "bad (hidden)"


def test_what_an_address_needs_is_kept():
    for address in ("ssh://git@host/a.git", "git+https://host/a.git@v1#egg=a", "git@host:a.git"):
        assert without_credentials(address) == address
