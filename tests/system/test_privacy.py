import reprlib

from abtest.system.privacy import scrubbed, secrets_in


def test_a_secret_is_hidden_line_by_line_and_when_cut_short():
    token = "fake_AAAABBBBCCCCDDDDEEEEFFFFGGGGHHHHIIII"
    secrets = secrets_in(
        {"MY_TOKEN": token, "DEPLOY_KEY": "first-line\nsecond-line", "A": "public"}
    )
    assert scrubbed("second-line is public", secrets) == "(hidden) is public"
    assert scrubbed(reprlib.repr(token), secrets) == "'(hidden)...(hidden)'"
