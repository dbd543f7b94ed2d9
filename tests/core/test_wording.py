import pytest

from consolibench.core.wording import counted


@pytest.mark.parametrize(("number", "said"), [(0, "0 runs"), (1, "1 run"), (2400, "2,400 runs")])
def test_only_one_is_singular(number, said):
    assert counted(number, "run") == said
