import pytest

from abtest.errors import AbtestError
from abtest.system.files import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_byte_order_mark_says_how_to_read_the_text(tmp_path, encoding, line_end):
    (tmp_path / "saved").write_bytes(f"\ufeffµs{line_end}two".encode(encoding))
    assert read_text(tmp_path / "saved") == "µs\ntwo"


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_another_encoding_is_refused_at_its_line(tmp_path, mark):
    (tmp_path / "saved").write_bytes(mark + "one\nµs".encode("cp1252"))
    with pytest.raises(AbtestError, match="line 2: not UTF-8"):
        read_text(tmp_path / "saved")
