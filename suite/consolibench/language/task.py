"""The schemas of language task files: published problems, generated ones, or a user's own."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from consolibench.core.devices import AUTO
from consolibench.core.errors import UsageError
from consolibench.family.budget import Budget, Share, format_share
from consolibench.family.data import DataPath
from consolibench.family.pretrained import folder_beside_the_task_file
from consolibench.family.task import Name, Protocol, ProtocolName, Schema, Task, Values

REVISION = 2  # `Family.revision`, which also covers how problems are read and graded
MAX_TOKENS = 32_768
MIN_TRAINING = 8  # the fewest distinct questions that a training split may have

BUDGET = Budget(
    "keep",
    format_share,
    meaning="share of the cache kept",
    is_exempt=lambda declarations: bool(declarations.get("unlimited")),
)

Tokens = Annotated[int, Field(ge=8, le=MAX_TOKENS)]
Lengths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class Hub(Schema):
    """A data set on the Hugging Face hub. Its configurations and splits are read together."""

    path: str
    configs: tuple[str, ...] = ()
    splits: tuple[str, ...] = ("test",)


class Findable(Schema):
    """A published data set: where to find it, and how to recognise a faithful copy."""

    name: Name
    files: tuple[str, ...] = ()  # the paths in a data folder at which to look for a copy
    hub: Hub | None = None
    fingerprint: str | None = None
    licence: str = ""


class Published(Findable):
    """One split of a published set of problems."""

    format: Literal["gsm8k", "math", "svamp", "gsm-hard", "theoremqa", "agieval", "openmath"]
    split: Literal["train", "test"] = "test"
    rows: PositiveInt | None = None


def _false_or_name(given: Any) -> Any:
    return False if str(given).lower() == "false" else given


class Own(Schema):
    """A user's file of JSON lines. Fields that are not named here are found by usual names."""

    problems: DataPath
    test: DataPath | None = None  # a separate file for the test split
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2  # held out, if there is none
    question: str | tuple[str, ...] | None = None  # several fields are put below each other
    solution: str | None = None
    answer: str | None = None
    # The field that tells documents apart, or False if no questions need to stay together.
    context: Annotated[str | Literal[False] | None, BeforeValidator(_false_or_name)] = None
    ignore: Values = ()  # fields that are not used
    licence: str = ""


class Generated(Schema):
    """Problems that `data.chains` draws. A length is the number of comparisons in a chain."""

    generator: Literal["chains"]
    facts: Annotated[int, Field(ge=2, le=16)] = 10  # in a problem; there are 16 names
    lengths: Lengths = (1, 2, 3, 4, 5, 6)  # of training and test
    longer: Lengths = (7, 8)  # of a further test, which is reported beside the score
    rows: Annotated[int, Field(ge=MIN_TRAINING, le=1_000_000)] = 8000  # in each split
    licence: str = ""

    @model_validator(mode="after")
    def _has_enough_facts(self) -> Self:
        if (longest := max(*self.lengths, *self.longer)) >= self.facts:
            raise ValueError(f"a chain of {longest} needs {longest + 1} facts; raise `facts`")
        return self


class Sizes(Schema):
    """How many examples each part of the protocol takes. None means all."""

    phase_1: PositiveInt | None = None
    phase_2: PositiveInt | None = None  # if None, it repeats the examples of phase 1
    validation: PositiveInt = 500
    seen: PositiveInt = 500  # of phase 1, for `train_loss`
    watched: PositiveInt = 64  # of phase 1, and as many held out, for the curves during training
    test: PositiveInt | None = None
    answered: PositiveInt | None = None  # of the test, for `accuracy`
    longer: PositiveInt | None = None  # of the longer chains, for `longer_accuracy`
    drift: PositiveInt | None = None  # of the test, on which the rewrites are measured


class Training(Schema):
    """How both phases train."""

    batch: PositiveInt = 4  # examples in one update
    lr: PositiveFloat = 1e-4  # of phase 1


class BackboneProtocol(Protocol):
    """What the protocols of all language tasks say: how the backbone computes."""

    dtype: Literal["float32", "bfloat16"] = "float32"
    device: str = AUTO  # what `--device auto` stands for


class LanguageProtocol(BackboneProtocol):
    """One size of a task of problems."""

    sizes: Sizes = Sizes()
    training: Training = Training()
    max_tokens: Tokens = 512  # of a question with its solution
    reply_tokens: Tokens = 192
    batch: PositiveInt = 16  # examples that are scored or answered together
    curve_steps: PositiveInt = 8  # of a text, in curves and figures; few solutions have more lines


# All tasks have the same protocols, so that they can share phase 1 and each method's training.
_PROTOCOLS = {
    "quick": LanguageProtocol(
        seeds=2,
        sizes=Sizes(phase_1=8, phase_2=8, validation=2, seen=2, watched=1, test=6, answered=2),
        reply_tokens=32,
    ),
    "standard": LanguageProtocol(
        seeds=5,
        sizes=Sizes(
            phase_1=128, phase_2=64, validation=24, seen=24, watched=8, test=64, answered=16
        ),
    ),
    "paper": LanguageProtocol(
        seeds=1,
        params={"backbone": "meta-llama/Meta-Llama-3-8B-Instruct"},
        settings={
            "refiner": {"width": 512, "mlp": 2240, "heads": 16, "lr": 1e-4},
            "finetune": {"lr": 1e-5},
            "lora": {"lr": 1e-4},
        },
        training=Training(batch=32, lr=1e-5),
        max_tokens=2048,
        reply_tokens=1024,
        batch=4,
        dtype="bfloat16",
        device="cuda",
    ),
}

_generated = partial(
    LanguageProtocol, training=Training(batch=16), reply_tokens=108, curve_steps=24
)
_GENERATED_PROTOCOLS = {
    "quick": _generated(
        seeds=2,
        sizes=Sizes(
            phase_1=32, phase_2=320, validation=48, seen=32, watched=16, test=96, longer=32, drift=8
        ),
        batch=128,
    ),
    "standard": _generated(
        seeds=5,
        sizes=Sizes(
            phase_1=256, phase_2=5120, validation=512, seen=256, test=1024, longer=128, drift=128
        ),
        batch=128,
    ),
}


def deep_merge(defaults: Any, given: Any) -> Any:
    """Return `defaults` with what is `given` put in, at any depth of nested dicts."""
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    return defaults | {key: deep_merge(defaults.get(key), value) for key, value in given.items()}


Backbone = Annotated[
    str,
    AfterValidator(folder_beside_the_task_file),
    Field(min_length=1, description="a model on the hub, perhaps NAME@REVISION, or a folder"),
]
_TRAIN = Field(description="the problems that both phases train on")
_KEEP = Field(description="the budget: the share of the tokens so far that the cache may hold")


class Params(Schema):
    """What `--set task.NAME=…` can change."""

    backbone: Backbone = "HuggingFaceTB/SmolLM2-135M-Instruct"
    keep: Annotated[Share, _KEEP] = None


class PublishedParams(Params):
    """The parameters of a task on a published data set."""

    train: Annotated[Literal["gsm8k", "math", "openmathinstruct-2"], _TRAIN] = "gsm8k"


class OwnParams(Params):
    """The parameters of a task on a user's problems. If they are not trained on, all are tested."""

    train: Annotated[Literal["own", "gsm8k", "math", "openmathinstruct-2"], _TRAIN] = "own"


class GeneratedParams(Params):
    """The parameters of a task on generated problems."""

    train: Annotated[Literal["generated"], _TRAIN] = "generated"


class LanguageTask(Task):
    """Predict worked solutions, line by line."""

    usual_protocols: ClassVar[Mapping[str, LanguageProtocol]] = _PROTOCOLS  # the file amends them

    data: Published | Own | Generated
    params: PublishedParams | OwnParams | GeneratedParams
    ranked_by: Literal["loss", "accuracy"] = "loss"
    loss_on: Literal["solution", "answer"] = "solution"  # on the test
    protocols: Mapping[ProtocolName, LanguageProtocol] = _PROTOCOLS

    @field_validator("protocols", mode="before")
    @classmethod
    def _merge_with_defaults(cls, given: Any) -> Any:
        defaults = {name: usual.model_dump() for name, usual in cls.usual_protocols.items()}
        if not isinstance(given, dict):
            return given
        return deep_merge(defaults, {name.lower(): protocol for name, protocol in given.items()})

    @property
    def has_budget(self) -> bool:
        """Whether the task calls a method's `compress`, and not its `rewrite`."""
        sets = ({*protocol.sweep, *protocol.params} for protocol in self.protocols.values())
        return self.params.keep is not None or any("keep" in names for names in sets)

    def facts(self) -> dict[str, str]:
        data = self.data
        if isinstance(data, Own):
            described = str(data.problems)
        elif isinstance(data, Generated):
            described = f"generated problems of {data.facts} facts"
        else:
            described = f"{data.rows:,} test problems" if data.rows else data.name
        return {"data": described, "licence": data.licence or "not stated"}

    def definition(self, protocol: str) -> dict[str, Any]:
        definition = super().definition(protocol)
        # A run's id has the backbone's revision instead, which does not depend on its path.
        del definition["protocol"]["device"], definition["params"]["backbone"]
        scoring = self.model_dump(include={"ranked_by", "loss_on"}, exclude_defaults=True)
        return definition | scoring


class PublishedTask(LanguageTask):
    """A task on a data set that is published in one of the known formats."""

    data: Published
    params: PublishedParams = PublishedParams()


class OwnTask(LanguageTask):
    """A task on a user's questions and answers."""

    data: Own
    params: OwnParams = OwnParams()


class GeneratedTask(LanguageTask):
    """A task on generated problems."""

    usual_protocols = _GENERATED_PROTOCOLS

    data: Generated
    params: GeneratedParams = GeneratedParams()
    protocols: Mapping[ProtocolName, LanguageProtocol] = _GENERATED_PROTOCOLS


def choose_schema(content: Mapping[str, Any]) -> type[LanguageTask]:
    """Return the schema for a task file's unvalidated content, by the keys under `data:`."""
    data = content.get("data")
    keys = data.keys() if isinstance(data, dict) else set()
    if "generator" in keys:
        return GeneratedTask
    if keys & Published.model_fields.keys() - Own.model_fields.keys():
        return PublishedTask
    if not keys:
        raise UsageError(
            "A language task needs `data:`, and under it `problems: PATH` or `documents: PATH`."
        )
    return OwnTask
