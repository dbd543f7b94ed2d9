import pytest


@pytest.fixture
def hostile(invent):
    """A name and a setting, on record, that each format would otherwise take for its own."""
    name, setting = "=a_b|c&d", "<script>alert(1)</script> $x^2$ 100% #{\\bad} [*] λ"
    for value in (setting, "plain"):
        invent(name, [1, 0], [1, 1], val=len(value) / 100, params={"note": value})
    invent("online", [0, 0], [1, 0])
    return name, setting
