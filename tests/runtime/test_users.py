import pytest

from kubeproof.runtime.users import first_subordinate


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("other:100000:65536\nme:165536:65536\n", 165536),
        ("1000:200000:65536\r\n", 200000),
        ("me:100000:1000\nme:300000:65536", 300000),
        ("# me:100000:65536\nme::65536\nme:x:65536\nme:5\n", None),
    ],
)
def test_the_first_large_range_of_this_user_is_taken(table, expected):
    assert first_subordinate(table, {"me", "1000"}) == expected
