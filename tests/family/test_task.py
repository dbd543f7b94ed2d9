from collections.abc import Mapping

import pytest
from pydantic import Field, create_model

from consolibench.catalogue import lookup
from consolibench.family.task import Schema
from consolibench.vision.task import ReadoutTraining

USUAL = {"hidden": 128, "epochs": 15, "early_stopping": ReadoutTraining().early_stopping}


def extended(schema):
    """The schema as a later version might have it, with new fields that have defaults."""
    return create_model(
        schema.__name__,
        __base__=schema,
        rate=(float, 0.5),
        section=(ReadoutTraining, ReadoutTraining()),
        made=(tuple[int, ...], Field(default_factory=tuple)),
    )


def test_a_field_is_hashed_if_it_is_required_or_changed_or_always_hashed():
    schema = create_model("Schema", __base__=extended(ReadoutTraining), depth=(int, ...))
    assert schema(depth=2, rate="0.5").hashed_fields() == USUAL | {"depth": 2}
    assert schema(depth=2, rate=0, made=[1]).hashed_fields(exclude=USUAL) == {
        "depth": 2,
        "rate": 0,
        "made": [1],
    }


@pytest.mark.parametrize(
    ("holder", "content"),
    [
        (lambda inner: inner, lambda fields: fields),
        (lambda inner: inner | None, lambda fields: fields),
        (lambda inner: tuple[inner, ...], lambda fields: [fields]),
        (lambda inner: Mapping[str, tuple[inner, ...]], lambda fields: {"a": [fields]}),
    ],
    ids=["section", "optional", "tuple", "mapping"],
)
def test_a_new_field_counts_at_any_depth_only_once_it_is_changed(holder, content):
    def hashed(inner, **fields):
        outer = create_model("Outer", __base__=Schema, part=(holder(inner), ...))
        return outer(part=content(fields)).hashed_fields()

    assert hashed(extended(ReadoutTraining)) == hashed(ReadoutTraining) == {"part": content(USUAL)}
    assert hashed(extended(ReadoutTraining), rate=1) == {"part": content(USUAL | {"rate": 1})}


@pytest.mark.parametrize("name", lookup.task_files())
def test_a_new_parameter_or_protocol_field_changes_no_definition(name):
    task = lookup.bundled_task(name)

    def later(part, **changes):
        return extended(type(part))(**dict(part), **changes)

    def definition(protocol, in_params, in_protocol):
        protocols = {protocol: later(task.protocols[protocol], **in_protocol)}
        update = {"params": later(task.params, **in_params), "protocols": protocols}
        return task.model_copy(update=update).definition(protocol)

    for protocol in task.protocols:
        assert definition(protocol, {}, {}) == task.definition(protocol)
        assert definition(protocol, {"rate": 1}, {}) != task.definition(protocol)
        assert definition(protocol, {}, {"rate": 1}) != task.definition(protocol)
