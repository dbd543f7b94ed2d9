"""Counts a user's problems that are too long for a task, without loading the backbone's weights."""

from collections.abc import Mapping

from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.pretrained import explain_failed_download
from consolibench.language.data.corpus import Corpus
from consolibench.language.model.backbone import Tokeniser
from consolibench.language.model.backbone_info import find_backbone
from consolibench.language.phases.phase_one import LengthFilter
from consolibench.language.task import MIN_TRAINING, LanguageProtocol, LanguageTask


def check_lengths(
    task: LanguageTask, corpora: Mapping[str, Corpus], workspace: Workspace
) -> dict[str, str]:
    """Return what `bench data` says of the lengths of the user's problems among `corpora`.

    Only the protocols that use the task's own backbone are checked, since another may be gated.

    Raises:
        UsageError: None of those protocols has enough problems within its limit.
    """
    try:
        tokeniser = find_tokeniser(task.params.backbone, workspace)
    except UsageError as error:  # the data may be prepared before the backbone is at hand
        return {"too long": f"not counted. {error}"}
    own = corpora if task.params.train == "own" else {"test": corpora["test"]}

    names_by_limit: dict[int, list[str]] = {}
    for name, protocol in task.protocols.items():
        if protocol.params.get("backbone", task.params.backbone) == task.params.backbone:
            names_by_limit.setdefault(protocol.max_tokens, []).append(name)
    facts, refusals = {}, []
    for names in names_by_limit.values():
        try:
            fact = _count(own, tokeniser, task.protocols[names[0]], task.loss_on == "answer")
        except UsageError as error:
            refusals.append(error)
            fact = str(error)
        facts[f"too long for {', '.join(names)}"] = fact
    if refusals and len(refusals) == len(facts):
        raise refusals[-1]
    return facts


def find_tokeniser(reference: str, workspace: Workspace) -> Tokeniser:
    """Return the tokenizer of a backbone, without fetching its weights."""
    model = find_backbone(reference, workspace)
    with explain_failed_download(model.name, "backbone", "it needs a tokenizer"):
        return Tokeniser(model.name, model.revision if model.is_on_the_hub else None)


def _count(
    corpora: Mapping[str, Corpus],
    tokeniser: Tokeniser,
    protocol: LanguageProtocol,
    answer_alone: bool,
) -> str:
    """Say how many problems of each split are too long, or raise the error that a run would."""
    counts = []
    for split, corpus in corpora.items():
        is_test = split == "test"
        short = LengthFilter(corpus, tokeniser, protocol, answer_alone=answer_alone and is_test)
        if len({problem.group for problem, _ in short}) < (1 if is_test else MIN_TRAINING):
            raise short.too_few_error("test" if is_test else "training")
        counts.append(f"{short.too_long:,} {split}")
    return f"{' and '.join(counts)} problems, which are over {short.limit} tokens"
