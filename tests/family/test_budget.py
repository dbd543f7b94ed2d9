import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.budget import MAX_BYTES, Bytes, format_bytes, format_share


def test_a_budget_is_written_with_its_unit():
    sizes = [32768, 4 << 20, 5000, 1536]
    assert [*map(format_bytes, sizes)] == ["32 KiB", "4 MiB", "5 kB", "1536 B"]
    shares = [0.125, 1 / 64, 0.334, 0.167, 0.33, 0.4, 1.0]
    assert [*map(format_share, shares)] == ["1/8", "1/64", "1/3", "1/6", "0.33", "0.4", "1"]


@given(st.integers(1, MAX_BYTES))
def test_the_heading_of_a_number_of_bytes_is_read_as_that_number(count):
    assert TypeAdapter(Bytes).validate_python(format_bytes(count)) == count


@pytest.mark.parametrize(
    ("method", "task", "name", "text", "value", "is_swept"),
    [
        ("ncm", "split-mnist", "task.budget", "32kib", {"budget": 32768}, True),
        ("keydiff", "chains-budget", "task.keep", "0.5", {"keep": 0.5}, True),
        ("keydiff", "chains-budget", "task.budget", "1/3", {"keep": 0.334}, True),
        ("keydiff", "chains-budget", "task.budget", "1 / 8", {"keep": 0.125}, False),
    ],
)
def test_set_takes_a_budget_as_a_board_heads_it(ask, method, task, name, text, value, is_swept):
    (request,) = ask(method, task=task, protocol="standard", sweep={name: [text]})
    assert (request.task_params, bool(request.task_sweep)) == (value, is_swept)


@pytest.mark.parametrize(
    ("method", "task", "text", "cause"),
    [
        ("ncm", "split-mnist", "1/8", "in bytes"),
        ("keydiff", "chains-budget", "32KiB", "is a share"),
        ("keydiff", "chains-budget", "1/0", "valid number"),
        ("online", "mnist", "32KiB", "Unknown parameter"),
    ],
)
def test_a_budget_in_the_wrong_unit_is_refused(ask, method, task, text, cause):
    with pytest.raises(UsageError, match=cause):
        ask(method, task=task, sweep={"task.budget": [text]})


@pytest.fixture
def settings_at(write):
    def settings_at(settings):
        task = yaml.safe_load(lookup.task_files()["chains-budget"].read_text())
        protocol = {"sweep": {"keep": ["1/2", "1/8"]}, "settings": {"streaming": {"sinks": 1}}}
        task |= {"name": "mine", "protocols": {"quick": protocol | {"settings_at": settings}}}
        return write("mine.yaml", yaml.safe_dump(task | {"params": {}}))

    return settings_at


def test_a_protocol_gives_settings_at_each_budget_unless_set_does(ask, settings_at):
    task = settings_at({"1/8": {"streaming": {"sinks": [0, 2]}}})

    def asked(**sweep):
        requests = ask("streaming", task=task, sweep=sweep)
        return [(request.task_params["keep"], request.params["sinks"]) for request in requests]

    assert asked() == [(0.5, 1), (0.125, 0), (0.125, 2)]
    assert asked(sinks=[3]) == [(0.5, 3), (0.125, 3)]


def test_settings_at_a_budget_that_is_not_swept_are_refused(ask, settings_at):
    with pytest.raises(UsageError, match="1/4, which is not in the sweep"):
        ask("streaming", task=settings_at({"1/4": {"streaming": {"sinks": 0}}}))
