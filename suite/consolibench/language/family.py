"""The language family, as the rest of the suite sees it."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any, ClassVar, Literal, cast

from consolibench.core.cache import build_once
from consolibench.core.errors import UsageError
from consolibench.core.family import Column, Companion, Family, Plot, Ranking
from consolibench.core.lazy import resolve
from consolibench.core.records import Record
from consolibench.core.tasks import Schema
from consolibench.core.work import Job, Request
from consolibench.core.workspace import Workspace
from consolibench.language.data.corpus import Corpus, Supply, find_supplies
from consolibench.language.memory import jobs_that_fit
from consolibench.language.plan import RunSetup, plan_jobs
from consolibench.language.task import (
    REVISION,
    LanguageTask,
    Own,
    OwnTask,
    Published,
    PublishedTask,
)

log = logging.getLogger(__name__)

CONTROL = "finetune"

_INSTALL = "pip install 'consolibench[language]'"
_BARE_TOKENS = 16
_FLOOR = 0.15


class Declarations(Schema):
    """What a language method says of itself."""

    ablation: str | None = "online"
    role: Literal["entry", "control"] = "entry"


class Language(Family):
    """Implements `Family`."""

    description = "Consolidation of a language model's cache of keys and values, line by line."
    declarations_type = Declarations
    revision = REVISION
    figures: ClassVar = {
        "losses": Plot("consolibench.language.figures:losses"),
        # With every setting, so that the untrained refiner stands beside the trained one.
        **{
            name: Plot(
                f"consolibench.language.figures:{name}",
                "a method that rewrites, such as refiner",
                every_setting=True,
            )
            for name in ("drift", "updates", "coherence")
        },
    }
    libraries = ("transformers", "peft", "lm_eval")
    method_libraries = ("transformers", "peft")
    submitted_on = ("gsm8k",)
    summary_tasks = ("gsm8k", "math")  # the others' references are bare answers
    summary_metric = "test_loss"

    def task_type(self, content: Mapping[str, Any]) -> type[LanguageTask]:
        data = content.get("data")
        keys = data.keys() if isinstance(data, dict) else set()
        if keys & Published.model_fields.keys() - Own.model_fields.keys():
            return PublishedTask
        if not keys:
            raise UsageError("A language task needs `data:`, and under it `problems: PATH`.")
        return OwnTask

    def data_status(self, task: LanguageTask, workspace: Workspace) -> str:
        supply = find_supplies(task, workspace)["test"]
        status = f"{supply.place}, {'cached' if supply.note.exists() else 'not read yet'}"
        return status if self._installed() else f"{status}; to run it, {_INSTALL}"

    def prepare(self, task: LanguageTask, workspace: Workspace) -> dict[str, str]:
        facts = {}
        for split, supply in find_supplies(task, workspace).items():
            corpus = _checked(supply, workspace)
            facts[split] = f"{corpus.rows:,} problems from {supply.place}"
            facts[f"{split} fingerprint"] = corpus.fingerprint + " (differs)" * corpus.differs
        kinds = Counter(problem.kind for problem in corpus).most_common()
        facts["test answers"] = ", ".join(f"{count:,} {kind}" for kind, count in kinds)
        return facts | {"backbone": f"{task.params.backbone}, fine-tuned on first use"}

    def plan(self, request: Request, workspace: Workspace) -> list[Job]:
        self._require_the_extra(request.task.name)
        supplies = find_supplies(cast(LanguageTask, request.task), workspace)
        train, test = (_checked(supply, workspace) for supply in supplies.values())
        return plan_jobs(request, train, test, workspace, self.revision)

    def device(self, request: Request) -> str:
        return cast(LanguageTask, request.task).protocols[request.protocol].device

    def at_once(self, job: Job) -> int:
        return jobs_that_fit(cast(RunSetup, job.setup))

    def trials(self, workspace: Workspace) -> dict[str, str]:
        self._require_the_extra("A language method")
        workspace.require_cache()
        entry = workspace.entry("miniature", str(self.revision))
        build_once(entry, lambda folder: resolve("consolibench.language.miniature:build")(folder))
        return {str(entry / "sums.yaml"): "quick"}

    def ranking(self, record: Record) -> Ranking:
        test, validation, gap = (
            Column(name, percent=False, higher_is_better=False, digits=4)
            for name in ("test_loss", "val_loss", "gap")
        )
        beside = (gap, Column("accuracy", digits=1))
        motion = (
            Column("key_drift", percent=False, digits=1, scientific=True),
            Column("value_drift", percent=False, digits=1, scientific=True),
            Column("global_update_fraction", percent=False),
        )
        # A control changes the backbone, which an entry may not.
        notes = tuple(_notes(record))
        return Ranking(test, validation, beside, motion, unranked=("control",), notes=notes)

    def companions(self, record: Record) -> dict[str, Companion]:
        named = {"ablation": record.declarations["ablation"], "control": CONTROL}
        return {role: Companion(n) for role, n in named.items() if n and n != record.method}

    def _require_the_extra(self, what: str) -> None:
        if not self._installed():
            raise UsageError(f"{what} needs the language extra; run `{_INSTALL}`.")

    def _installed(self) -> bool:
        return all(map(find_spec, self.libraries))


def _checked(supply: Supply, workspace: Workspace) -> Corpus:
    corpus = supply.load(workspace)
    if corpus.differs and isinstance(source := supply.source, Published):
        log.warning(
            "The copy of %s in %s is not the one on record (%s), so its results get a table of "
            "their own, apart from the published board.",
            source.name,
            supply.place,
            f"{corpus.rows:,} problems, not {source.rows:,}"
            if source.rows not in (None, corpus.rows)
            else f"fingerprint {corpus.fingerprint}, not {source.fingerprint}",
        )
    return corpus


def _notes(record: Record) -> Iterator[str]:
    metrics = record.metrics
    floor = ", and near the floor" if metrics["accuracy"] < _FLOOR else ""
    yield "Loss is in nats per token, and lower is better."
    yield f"Accuracy is in percent of {record.items['accuracy'].count:,} problems{floor}."
    if metrics["reference_tokens"] < _BARE_TOKENS:
        yield "The references are bare answers, so the loss mostly measures format."
    if any(counts := [int(metrics[f"{split}_too_long"]) for split in ("test", "train")]):
        yield "Left out for their length: {:,} test and {:,} training problems.".format(*counts)


FAMILY = Language()
