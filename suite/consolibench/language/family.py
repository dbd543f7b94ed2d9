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
from consolibench.language.glossary import GLOSSARY
from consolibench.language.model.backbone_info import find_backbone
from consolibench.language.phases.hardware import jobs_that_fit
from consolibench.language.plan import RunSetup, plan_jobs
from consolibench.language.task import BUDGET, REVISION, LanguageTask, Own, choose_schema

if TYPE_CHECKING:
    from consolibench.language.given import Given

_INSTALL = "run `pip install '.[language]'` in your clone of consolibench"


class Declarations(Schema):
    """The class attributes that a language method may set."""

    ablation: Ablation = None
    role: Literal["entry", "control", "reference"] = "entry"
    hook: Literal["rewrite", "compress"] = "rewrite"  # by default, the one that it defines
    unlimited: bool = False  # whether it is a reference that is let off the budget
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
        return given


class Language(Family[LanguageTask, RunSetup]):
    """The hooks of the language family. `Family` documents each."""

    description = "Consolidation of a language model's cache of keys and values, line by line."
    glossary = GLOSSARY
    declarations_type = Declarations
    other_templates = MappingProxyType({"compress": Path(__file__).with_name("budget_template.py")})
    budget = BUDGET
    revision = REVISION
    libraries = ("transformers", "peft", "lm_eval", "math_verify")
    method_libraries = ("transformers", "peft")
    submission_tasks = ("chains", "chains-budget")
    # The others that call `rewrite` have a loss for their score, or are near chance.
    summary_tasks = ("chains",)
    summary_metric = "accuracy"

    task_type = staticmethod(choose_schema)
    ranking = staticmethod(columns.ranking)

    def data_status(self, task: LanguageTask, workspace: Workspace) -> str:
        status = find_splits(task, workspace)["test"].source.status
        return status if self._installed() else f"{status}; to use it, {_INSTALL}"

    def fetchers(self, task: LanguageTask, workspace: Workspace) -> list[Callable[[], object]]:
        splits = find_splits(task, workspace).values()
        backbone = partial(find_backbone, task.params.backbone, workspace)
        return [*(split.load for split in splits), backbone]

    def prepare_data(self, task: LanguageTask, workspace: Workspace) -> dict[str, str]:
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

    def own_data_fingerprint(self, task: LanguageTask, workspace: Workspace) -> str | None:
        if not isinstance(task.data, Own):
            return None
        return digest([split.load().fingerprint for split in find_splits(task, workspace).values()])

    def why_not_applicable(self, task: LanguageTask, declarations: Mapping[str, Any]) -> str | None:
        if (compresses := declarations.get("hook") == "compress") == task.has_budget:
            return None
        tasks = map(lookup.bundled_task, lookup.task_files())
        fit = (t.name for t in tasks if isinstance(t, LanguageTask) and t.has_budget == compresses)
        lack = "its `compress` needs a budget" if compresses else "task.keep needs `compress`"
        return f"{lack} (the tasks that fit it are {', '.join(fit)})"

    def plan(self, request: Request[LanguageTask], workspace: Workspace) -> list[Job[RunSetup]]:
        self._require_the_extra(request.task.name)
        return plan_jobs(request, workspace)

    def default_device(self, request: Request[LanguageTask]) -> str:
        return request.task.protocols[request.protocol].device

    def max_parallel_jobs(self, job: Job[RunSetup]) -> int:
        return jobs_that_fit(job.setup)

    def with_own_cache(self, setup: RunSetup, folder: Path) -> RunSetup:
        return replace(
            setup, fit=folder / "fit", checkpoints=folder / "checkpoints", scores=folder / "scores"
        )

    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        self._require_the_extra("A language method")
        workspace.require_cache()
        files = ["sums.yaml", "sums-budget.yaml"]
        entry = workspace.entry("miniature", digest([self.revision, files]))
        build_once(entry, lambda folder: resolve("consolibench.language.miniature:build")(folder))
        return {str(entry / file): "quick" for file in files}

    def given(self, setup: RunSetup, seed: int) -> "Given":
        from consolibench.language.given import given

        return given(setup)

    def _require_the_extra(self, what: str) -> None:
        if not self._installed():
            raise UsageError(f"{what} needs the language extra; {_INSTALL}.")

    def _installed(self) -> bool:
        return all(map(find_spec, self.libraries))


FAMILY = Language()
