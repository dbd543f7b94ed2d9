"""The language family, as the rest of the suite sees it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationInfo, model_validator

from consolibench.catalogue import lookup
from consolibench.core.cache import build_once
from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.lazy import resolve
from consolibench.core.workspace import Workspace
from consolibench.family.interface import Family
from consolibench.family.plan import Job, Request
from consolibench.family.task import Ablation, Schema
from consolibench.language import columns
from consolibench.language.data.corpus import find_splits
from consolibench.language.documents import plan as documents
from consolibench.language.documents.data.collection import find_documents, load_documents
from consolibench.language.documents.plan import SleepSetup
from consolibench.language.documents.summary import describe
from consolibench.language.documents.task import (
    DocumentTask,
    OwnDocuments,
    Storage,
    document_schema,
)
from consolibench.language.glossary import GLOSSARY
from consolibench.language.model.backbone_info import find_backbone
from consolibench.language.phases.hardware import jobs_that_fit
from consolibench.language.plan import RunSetup, plan_jobs
from consolibench.language.task import BUDGET, REVISION, LanguageTask, Own, choose_schema

if TYPE_CHECKING:
    from consolibench.language.given import Given

_INSTALL = "run `pip install '.[language]'` in your clone of consolibench"
_TEMPLATES = {"compress": "budget_template.py", "sleep": "sleep_template.py"}

AnyTask = LanguageTask | DocumentTask
Setup = RunSetup | SleepSetup


class Declarations(Schema):
    """The class attributes that a language method may set."""

    ablation: Ablation = None
    role: Literal["entry", "control", "reference"] = "entry"
    hook: Literal["rewrite", "compress"] = "rewrite"  # by default, the one that it defines
    unlimited: bool = False  # whether it is a reference that is let off the budget
    # If set, its `compress` runs only on whole documents, and with "repeat" gets their repeat too.
    needs: Literal["document", "repeat"] | None = None
    scored_in_training_mode: bool = Field(False, exclude=True)  # only the method's side reads it

    @model_validator(mode="before")
    @classmethod
    def _follow_the_hook(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Fill in the hook from the method's functions, which are the context."""
        functions = info.context or ()
        if "compress" in functions and "rewrite" not in functions:
            given = {"hook": "compress", **given}
        if given.get("unlimited") and given.get("role") != "reference":
            raise ValueError('only a reference may be unlimited; declare role = "reference"')
        if given.get("needs") and given.get("hook") != "compress":
            raise ValueError("`needs` is for a method whose hook is `compress`")
        return given


class Language(Family[AnyTask, Setup]):
    """The hooks of the language family. `Family` documents each."""

    description = "Consolidation of a language model's cache, line by line or after a document."
    glossary = GLOSSARY
    declarations_type = Declarations
    other_templates = MappingProxyType(
        {hook: Path(__file__).with_name(file) for hook, file in _TEMPLATES.items()}
    )
    budget = BUDGET
    revision = REVISION
    libraries = ("transformers", "peft", "lm_eval", "math_verify")
    method_libraries = ("transformers", "peft")
    submission_tasks = ("chains", "chains-budget", "facts", "xquad")
    # The others that call `rewrite` have a loss for their score, or are near chance.
    summary_tasks = ("chains",)
    summary_metric = "accuracy"

    ranking = staticmethod(columns.ranking)

    def task_type(self, content: Mapping[str, Any]) -> type[AnyTask]:
        return document_schema(content) or choose_schema(content)

    def data_status(self, task: AnyTask, workspace: Workspace) -> str:
        if isinstance(task, DocumentTask):
            status = find_documents(task, workspace).status
        else:
            status = find_splits(task, workspace)["test"].source.status
        return status if self._installed() else f"{status}; to use it, {_INSTALL}"

    def fetchers(self, task: AnyTask, workspace: Workspace) -> list[Callable[[], object]]:
        backbone = partial(find_backbone, task.params.backbone, workspace)
        if isinstance(task, DocumentTask):
            return [partial(load_documents, task, workspace), backbone]
        return [*(split.load for split in find_splits(task, workspace).values()), backbone]

    def prepare_data(self, task: AnyTask, workspace: Workspace) -> dict[str, str]:
        if isinstance(task, DocumentTask):
            return describe(task, workspace, count_tokens=self._installed())
        facts, corpora = {}, {}
        for name, split in find_splits(task, workspace).items():
            corpus = corpora[name] = split.load(own_again=True)
            facts[name] = f"{corpus.rows:,} problems from {split.source.place}"
            note = " (differs)" if corpus.differs else ""
            facts[f"{name} fingerprint"] = corpus.fingerprint + note
        kinds = Counter(problem.kind for problem in corpus).most_common()
        facts["test answers"] = ", ".join(f"{count:,} {kind}" for kind, count in kinds)
        if isinstance(task.data, Own) and self._installed():
            from consolibench.language.phases.lengths import check_lengths

            facts |= check_lengths(task, corpora, workspace)
        return facts | {"backbone": f"{task.params.backbone}, fine-tuned on first use"}

    def own_data_fingerprint(self, task: AnyTask, workspace: Workspace) -> str | None:
        if isinstance(task, DocumentTask):
            is_own = isinstance(task.data, OwnDocuments)
            return load_documents(task, workspace).fingerprint if is_own else None
        if not isinstance(task.data, Own):
            return None
        return digest([split.load().fingerprint for split in find_splits(task, workspace).values()])

    def why_not_applicable(self, task: AnyTask, declarations: Mapping[str, Any]) -> str | None:
        if not (misfit := _misfit(task, declarations)):
            return None
        tasks = map(lookup.bundled_task, lookup.task_files())
        fit = (t.name for t in tasks if isinstance(t, AnyTask) and not _misfit(t, declarations))
        return f"{misfit} (the tasks that fit it are {', '.join(fit)})"

    def is_meant_for(self, task: AnyTask, declarations: Mapping[str, Any]) -> bool:
        is_for_documents = bool(declarations.get("needs"))
        return is_for_documents == isinstance(task, DocumentTask) and not _misfit(
            task, declarations
        )

    def harness_settings(self, task: AnyTask, declarations: Mapping[str, Any]) -> type[Schema]:
        return Storage if isinstance(task, DocumentTask) and not declarations["needs"] else Schema

    def plan(self, request: Request[Any], workspace: Workspace) -> list[Job[Any]]:
        self._require_the_extra(request.task.name)
        if isinstance(request.task, DocumentTask):
            return documents.plan_jobs(request, workspace)
        return plan_jobs(request, workspace)

    def default_device(self, request: Request[AnyTask]) -> str:
        return request.task.protocols[request.protocol].device

    def max_parallel_jobs(self, job: Job[Setup]) -> int:
        if isinstance(job.setup, SleepSetup):
            return documents.jobs_that_fit(job.setup.material)
        return jobs_that_fit(job.setup)

    def with_own_cache(self, setup: Setup, folder: Path) -> Setup:
        if isinstance(setup, SleepSetup):
            return replace(setup, scores=folder / "scores")
        return replace(
            setup, fit=folder / "fit", checkpoints=folder / "checkpoints", scores=folder / "scores"
        )

    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        self._require_the_extra("A language method")
        workspace.require_cache()
        files = ["sums.yaml", "sums-budget.yaml", "notes.yaml"]
        entry = workspace.entry("miniature", digest([self.revision, files]))
        build_once(entry, lambda folder: resolve("consolibench.language.miniature:build")(folder))
        return {str(entry / file): "quick" for file in files}

    def given(self, setup: Setup, seed: int) -> "Given":
        from consolibench.language.given import given

        return given(setup)

    def _require_the_extra(self, what: str) -> None:
        if not self._installed():
            raise UsageError(f"{what} needs the language extra; {_INSTALL}.")

    def _installed(self) -> bool:
        return all(map(find_spec, self.libraries))


def _misfit(task: AnyTask, declarations: Mapping[str, Any]) -> str | None:
    """Return why a method with these declarations cannot run on the task, if it cannot."""
    compresses, needs = declarations.get("hook") == "compress", declarations.get("needs")
    if compresses != task.has_budget:
        return "its `compress` needs a budget" if compresses else "task.keep needs `compress`"
    if not isinstance(task, DocumentTask):
        return "it needs a whole document" if needs else None
    # Within a budget, all that sets a reference apart from an entry is that it may train the model.
    retrains = declarations["role"] == "reference" and not (needs or declarations["unlimited"])
    return "it is a reference that may train the backbone, which is frozen" if retrains else None


FAMILY = Language()
