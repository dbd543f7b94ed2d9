import pytest
from made_up_budgets import budget_task, made_up  # noqa: F401
from made_up_submission import made, mine  # noqa: F401


@pytest.fixture
def hostile(invent):
    """Store results whose name and setting are full of each format's special characters."""
    name, setting = "=a_b|c&d", "<script>alert(1)</script> $x^2$ 100% #{\\bad} [*] λ"
    for value in (setting, "plain"):
        invent(name, [1, 0], [1, 1], val=len(value) / 100, params={"note": value})
    invent("online", [0, 0], [1, 0])
    return name, setting
