"""Phase 1, which all methods share: divides the training problems and fine-tunes the backbone."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors.torch import load_file, save_file

from consolibench.core import progress
from consolibench.core.devices import note_device
from consolibench.core.errors import UsageError
from consolibench.core.hashing import derive_seed
from consolibench.language.cache.rewrites import Layout
from consolibench.language.data.corpus import Corpus
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Example, Examples, Tokeniser
from consolibench.language.phases.checked_backbone import load_checked, save_backbone
from consolibench.language.phases.hardware import explain_full_gpu
from consolibench.language.plan import BACKBONE, PhaseOneSetup
from consolibench.language.task import MIN_TRAINING, LanguageProtocol
from consolibench.language.training.lesson import Lesson

_FACTS = "facts.json"
_VALIDATION = "validation.json"

_Pair = tuple[Problem | None, Example]


class Facts(BaseModel):
    """What phase 1 stores beside the weights: the cache's shape, a count and the loss curves."""

    layout: Layout
    too_long: int  # how many training problems were left out for their length
    history: list[dict[str, float]] = []


@dataclass(frozen=True)
class PhaseOne:
    """Reads phase 1's entry in the cache."""

    folder: Path
    protocol: LanguageProtocol

    @property
    def facts(self) -> Facts:
        """The stored `Facts`."""
        return Facts.model_validate_json((self.folder / _FACTS).read_bytes())

    def examples(self, part: str) -> Examples:
        """Load one of the parts that `split_training` returns."""
        return Examples(**load_file(self.folder / f"{part}.safetensors"))

    def validation_problems(self) -> list[Problem]:
        """Load the validation part as text. Only a task that is ranked by accuracy has it."""
        return [Problem(*row) for row in json.loads((self.folder / _VALIDATION).read_bytes())]

    def lesson(self, phase: int, checkpoints: Path | None, keep: float | None = None) -> Lesson:
        """Return the lesson of phase 1 or 2, under the budget `keep` if there is one."""
        protocol = self.protocol
        return Lesson(
            self.examples(f"phase_{phase if protocol.sizes.phase_2 else 1}"),
            self.examples("seen"),
            self.examples("unseen"),
            str(self.folder / BACKBONE),
            protocol.dtype,
            protocol.device,
            protocol.training.batch,
            protocol.batch,
            str(checkpoints) if checkpoints else None,
            keep,
        )


@explain_full_gpu()
def build(setup: PhaseOneSetup, folder: Path) -> None:
    """Fine-tune the backbone for one epoch, and save it in `folder` with the examples."""
    protocol = setup.protocol
    backbone, layout = load_checked(setup.pretrained, protocol)
    parts, too_long = split_training(setup.train, backbone, protocol)
    for part, pairs in parts.items():
        examples = Examples.of([example for _, example in pairs])
        save_file(vars(examples), folder / f"{part}.safetensors")
    if setup.keeps_problems:
        problems = [problem for problem, _ in parts["validation"] if problem]
        (folder / _VALIDATION).write_text(json.dumps(problems))

    lesson = PhaseOne(folder, protocol).lesson(1, setup.checkpoints)
    lesson.backbone = backbone
    with progress.part(0, 0):
        before = lesson.losses() | {"examples": 0}
    torch.manual_seed(derive_seed(0, "phase 1"))
    with progress.history() as rows:
        lesson.train(backbone.model.parameters(), lr=protocol.training.lr)
    save_backbone(backbone, folder / BACKBONE)
    facts = Facts(layout=layout, too_long=too_long, history=[before, *rows])
    (folder / _FACTS).write_text(facts.model_dump_json())
    note_device(folder, protocol.device)
    shutil.rmtree(setup.checkpoints, ignore_errors=True)


class LengthFilter:
    """Yields the problems that are within the length limit, in order, each with its tokens."""

    def __init__(
        self,
        problems: Iterable[Problem],
        tokeniser: Tokeniser,
        protocol: LanguageProtocol,
        *,
        answer_alone: bool = False,
    ) -> None:
        self.too_long = 0  # how many have been passed over so far
        self.limit = min(protocol.max_tokens, tokeniser.max_positions)
        self._problems = problems
        self._tokenise = tokeniser.answer_example if answer_alone else tokeniser.example

    def __iter__(self) -> Iterator[tuple[Problem, Example]]:
        for problem in self._problems:
            example = self._tokenise(problem)
            if len(example.tokens) <= self.limit:
                yield problem, example
            else:
                self.too_long += 1

    def too_few_error(self, split: str) -> UsageError:
        """Return the error to raise if too few problems of the split are short enough."""
        return UsageError(
            f"too few {split} problems are within {self.limit} tokens ({self.too_long} are over); "
            "raise max_tokens in the task file's protocol, or shorten them."
        )


def split_training(
    train: Corpus, tokeniser: Tokeniser, protocol: LanguageProtocol
) -> tuple[dict[str, list[_Pair]], int]:
    """Divide the training split. Return its parts by name, and how many problems were too long.

    No question or context is in more than one of `validation`, `unseen`, `phase_1` and `phase_2`.
    `scored` and `seen` are taken from `phase_1`, for the final training loss and for its curve. If
    there are too few problems for the protocol, all parts shrink in proportion. Only the first
    examples, among which is `validation`, come with their problem: a million texts would fill the
    memory.
    """
    sizes, short_enough = protocol.sizes, LengthFilter(train, tokeniser, protocol)
    wanted = {"validation": sizes.validation, "unseen": sizes.watched}
    if sizes.phase_2:
        wanted["phase_2"] = sizes.phase_2
    # If phase 1 has no size it takes the rest, which should be at least four fifths.
    total = sum(wanted.values()) + (sizes.phase_1 or 4 * sum(wanted.values()))
    groups: dict[str, dict[str, list[_Pair]]] = {}  # by group and question, the solutions
    with_text = set()
    for problem, example in short_enough:
        if len(groups) < sizes.validation:
            with_text.add(problem.group)
        solutions = groups.setdefault(problem.group, {}).setdefault(problem.question, [])
        solutions.append((problem if problem.group in with_text else None, example))
        if sizes.phase_1 and len(groups) == total:
            break
    if len(groups) < min(total, MIN_TRAINING):
        raise short_enough.too_few_error("training")

    share, unused = min(1, len(groups) / total), iter(groups.values())
    parts = {}
    for name, count in wanted.items():
        taken = islice(unused, max(1, int(share * count)))
        parts[name] = [solutions[0] for group in taken for solutions in group.values()][:count]
    rest = (solutions for group in unused for solutions in group.values())
    parts["phase_1"] = list(chain.from_iterable(rest))[: sizes.phase_1]
    parts["scored"] = parts["phase_1"][: sizes.seen]
    parts["seen"] = parts["phase_1"][-sizes.watched :]
    return parts, short_enough.too_long
