"""The schemas of task files with documents: generated sheets, a published set, or a user's own."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt, model_validator

from consolibench.family.data import DataPath
from consolibench.family.task import ProtocolName, Schema, Task, Values
from consolibench.language.task import BackboneProtocol, Findable, Params, Tokens, deep_merge

MIN_DOCUMENTS = 3  # one for each split

# Among which slots the scores are compared: those of one head, of one layer, or of all layers.
Spread = Literal["even", "layer", "all"]
Depth = Literal[1, 2, 3, 4, 5, 6, 7, 8, 16, 32]


class Sheets(Schema):
    """Sheets of facts that `data.facts` draws."""

    generator: Literal["facts"]
    facts: Annotated[int, Field(ge=6, le=90)] = 62  # on a sheet; there are 90 surnames
    rows: Annotated[int, Field(ge=MIN_DOCUMENTS, le=10_000)] = 96  # sheets, in all splits
    licence: str = ""


class Articles(Findable):
    """A published set of articles."""

    format: Literal["xquad"]


class OwnDocuments(Schema):
    """A user's file of JSON lines, each with a context and one or more questions on it."""

    documents: DataPath
    ignore: Values = ()  # fields that are not used
    licence: str = ""


class Sizes(Schema):
    """How many documents of each split the protocol takes. None means all."""

    train: PositiveInt | None = None
    validation: PositiveInt | None = None
    test: PositiveInt | None = None


class DocumentProtocol(BackboneProtocol):
    """One size of a task of documents."""

    sizes: Sizes = Sizes()
    max_tokens: Tokens | None = None  # of a document; an article loses its later paragraphs
    reply_tokens: PositiveInt = 32
    batch: PositiveInt = 32  # questions that are answered together


class Storage(Schema):
    """The settings that the harness adds to a method that was written for steps."""

    bits: Annotated[Depth, Field(description="the depth at which its slots are stored")] = 16
    spread: Annotated[Spread, Field(description="among which heads `top` shares slots")] = "even"
    step: Annotated[PositiveInt | None, Field(description="tokens in a call; by default all")] = (
        None
    )
    last: Annotated[PositiveInt | None, Field(description="tokens whose queries it gets")] = None


# Of the baselines that were written for steps. Six of the rules were tried with each spread, on two
# of xquad's articles of validation.
_SPREADS = {
    **dict.fromkeys(["streaming", "knorm", "tova", "h2o"], "even"),
    **dict.fromkeys(["random", "vnorm", "keydiff", "learned-eviction"], "layer"),
    "snapkv": "all",
}
_USUAL: dict[str, Any] = {
    "sweep": {"keep": ["1/8", "1/32", "1/64"]},
    "settings": {
        **{name: {"bits": 4, "spread": spread} for name, spread in _SPREADS.items()},
        "gist": {"bits": 4, "step": 32},
        # It solves for all queries at once, which for 500 tokens takes over 3 GB.
        "merge": {"bits": 4, "last": 256},
    },
}
_PROTOCOLS: dict[str, dict[str, Any]] = {
    "quick": {"seeds": 2, "sizes": {"train": 2, "validation": 1, "test": 3}},
    "standard": {"seeds": 3, "sizes": {"train": 8, "validation": 6, "test": 18}},
    "all": {"seeds": 3},
}


class DocumentTask(Task):
    """Read a document, compress its cache, and only then answer questions on it."""

    has_budget: ClassVar[bool] = True

    data: Sheets | Articles | OwnDocuments
    params: Params = Params()
    protocols: Mapping[ProtocolName, DocumentProtocol]

    @model_validator(mode="before")
    @classmethod
    def _amend_the_usual_protocols(cls, given: Any) -> Any:
        """Merge the file's protocols into the usual ones. A budget in `params` ends the sweep."""
        protocols, params = given.get("protocols", {}), given.get("params")
        if not isinstance(protocols, dict):
            return given
        is_fixed = isinstance(params, dict) and params.get("keep")
        usual = _USUAL | {"sweep": {}} if is_fixed else _USUAL
        named = {str(name).lower(): protocol for name, protocol in protocols.items()}
        defaults = {name: usual | _PROTOCOLS.get(name, {}) for name in [*_PROTOCOLS, *named]}
        return given | {"protocols": deep_merge(defaults, named)}

    def facts(self) -> dict[str, str]:
        data = self.data
        if isinstance(data, Sheets):
            described = f"generated sheets of {data.facts} facts"
        else:
            described = data.name if isinstance(data, Articles) else str(data.documents)
        return {"data": described, "licence": data.licence or "not stated"}

    def definition(self, protocol: str) -> dict[str, Any]:
        definition = super().definition(protocol)
        # A run's id has the backbone's revision instead, which does not depend on its path.
        del definition["params"]["backbone"]
        definition["protocol"].pop("device", None)
        return definition


class SheetsTask(DocumentTask):
    """A task on generated sheets of facts."""

    data: Sheets


class ArticlesTask(DocumentTask):
    """A task on a published set of articles."""

    data: Articles


class OwnDocumentsTask(DocumentTask):
    """A task on a user's documents."""

    data: OwnDocuments


def document_schema(content: Mapping[str, Any]) -> type[DocumentTask] | None:
    """Return the schema for a task file's unvalidated content, if it is a task of documents."""
    if not isinstance(data := content.get("data"), dict):
        return None
    if "documents" in data:
        return OwnDocumentsTask
    if data.get("generator") == "facts":
        return SheetsTask
    return ArticlesTask if data.get("format") == "xquad" else None
