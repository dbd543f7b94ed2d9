"""The part of a task file that all families share. Each family's schema extends it."""

from collections.abc import Container, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    model_validator,
)

from consolibench.core.errors import suggest, unknown
from consolibench.records.hashed_defaults import hashed_defaults

MAX_SEEDS = 10_000

# Names become folders and parts of commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]
ProtocolName = Annotated[Name, AfterValidator(str.lower)]
# What `--set NAME=…` would be given: one value, or a list.
Values = Annotated[
    tuple[Any, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]
# By method and by parameter. Of several values, each is run, and validation chooses.
Settings = Mapping[str, Mapping[str, Values]]
# What a method may declare as its `ablation`: see `catalogue.ablations`.
Ablation = str | dict[str, Any] | None


class Schema(BaseModel):
    """A section of a file that people write: immutable, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def hashed_fields(self, exclude: Container[str] = ()) -> dict[str, Any]:
        """Return the fields as plain data, to be hashed into a run's id or a key of the cache.

        A field that holds its default is left out, unless `hashed_defaults` lists it. So a new
        field changes no id, and its default must give what the task gave without it.
        """
        plain, always = self.model_dump(mode="json"), hashed_defaults(type(self))
        fields = type(self).model_fields
        return {
            name: _hashed(value, plain[name])
            for name, value in self
            if name not in exclude
            and (name in always or value != fields[name].get_default(call_default_factory=True))
        }


def _hashed(value: object, plain: Any) -> Any:
    """Return `plain`, the JSON form of `value`, with only the hashed fields of each schema."""
    if isinstance(value, Schema):
        return value.hashed_fields()
    if isinstance(value, Mapping):
        return dict(zip(plain, map(_hashed, value.values(), plain.values()), strict=True))
    return list(map(_hashed, value, plain)) if isinstance(value, tuple | list) else plain


class Protocol(Schema):
    """One size of a task, such as `quick` or `standard`: its seeds, and what it sets or sweeps."""

    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)]
    params: Mapping[str, Any] = {}  # this protocol's own defaults for the task's parameters
    # A parameter of the task, with the values that an entry needs. Its score is the mean over them.
    sweep: Annotated[Mapping[str, Values], Field(max_length=1)] = {}
    # The settings that run unless `--set` gives others.
    settings: Settings = {}
    # By a value of the sweep, such as "8 KiB", the settings that replace those of `settings` there.
    settings_at: Mapping[str, Settings] = {}

    @model_validator(mode="after")
    def _sweeps_what_it_has_settings_at(self) -> Self:
        if self.settings_at and not self.sweep:
            raise ValueError("`settings_at` needs a `sweep`; without one, use `settings`")
        return self


class Task(Schema):
    """A task file. `params` is what `--set task.NAME=…` can change."""

    name: Name
    family: str
    version: PositiveInt = 1
    description: str = ""
    citations: tuple[str, ...] = ()
    params: Schema = Schema()
    protocols: Mapping[ProtocolName, Protocol]

    @model_validator(mode="after")
    def _check_protocol_params(self) -> Self:
        known = type(self.params).model_fields
        for protocol in self.protocols.values():
            for name in {*protocol.sweep, *protocol.params} - known.keys():
                hint = suggest(name, known).rstrip(".")
                raise ValueError(f"a protocol sets {name}, which is not among its params; {hint}")
        return self

    def protocol(self, name: str) -> Protocol:
        """Return the protocol of that name, or raise a `UsageError` that lists the task's own."""
        if name not in self.protocols:
            raise unknown(f"protocol of {self.name}", name, self.protocols)
        return self.protocols[name]

    def facts(self) -> dict[str, str]:
        """Return the lines that `bench show` prints for this kind of task, by heading."""
        return {}

    def definition(self, protocol: str) -> dict[str, Any]:
        """Return all in the file that decides a result. Its hash is a part of each run's id."""
        chosen = self.protocol(protocol)
        return {
            "params": self.params.hashed_fields(exclude=chosen.sweep),
            "protocol": chosen.hashed_fields(exclude=Protocol.model_fields),
        }
