import pytest

from consolibench.core.errors import UsageError

TASK = "name: mine\nfamily: continual\ndata: {traces: mine.npz}\n"


@pytest.fixture
def budgets(ask, write):
    """Returns the budgets that a task file with these further lines is run at."""

    def budgets(lines="", protocol="standard", **sweep):
        write("mine.npz", "")
        requests = ask("ncm", task=write("mine.yaml", TASK + lines), protocol=protocol, sweep=sweep)
        return [request.task.params.budget for request in requests]

    return budgets


@pytest.mark.parametrize("protocol", ["quick", "standard"])
def test_a_budget_in_the_file_replaces_the_default_sweep(budgets, protocol):
    assert budgets(protocol=protocol)[:2] == [8192, 32768]
    assert budgets("params: {budget: 1000}", protocol) == [1000]
    assert budgets("params: {budget: none}", protocol) == [None]


@pytest.mark.parametrize(
    "lines",
    [
        "params: {budget: 9}\nprotocols: {standard: {seeds: 1, sweep: {budget: [1, 2]}}}",
        "protocols: {standard: {seeds: 1, params: {budget: 9}, sweep: {budget: [1, 2]}}}",
    ],
)
def test_a_budget_that_the_files_own_sweep_would_override_is_refused(budgets, lines):
    with pytest.raises(UsageError, match="keep one"):
        budgets(lines)


@pytest.mark.parametrize(
    ("text", "size"),
    [("8KiB", 8192), ("8 kib", 8192), ("8kB", 8000), ("1.5MiB", 3 << 19), ("70 B", 70), ("9", 9)],
)
def test_a_budget_may_have_a_unit(budgets, text, size):
    assert budgets(**{"task.budget": [text]}) == [size]
    assert budgets(f"params: {{budget: {text}}}") == [size]
    assert budgets(f"protocols: {{standard: {{seeds: 1, sweep: {{budget: [{text}]}}}}}}") == [size]


@pytest.mark.parametrize(
    ("text", "cause"), [("8K", "unknown unit; use B, kB"), ("3GiB", "less than"), ("x", "integer")]
)
def test_a_wrong_budget_is_refused(budgets, text, cause):
    with pytest.raises(UsageError, match=cause):
        budgets(**{"task.budget": [text]})
