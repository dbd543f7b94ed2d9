"""Has the backbone answer a document's questions, from a cache that stands for the document."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from consolibench.language.cache.kv_cache import KVCache
from consolibench.language.documents.data.questions import Question
from consolibench.language.documents.reading import predict
from consolibench.language.documents.tokenised import Asked, option_tokens
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Keeping
from consolibench.language.model.passes import generate

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# A spelling that stands by itself: within no Latin word, and on neither side of a decimal point.
_ALONE = r"(?<![a-z0-9])(?<!\d\.(?=\d)){}(?![a-z0-9])(?!(?<=\d)\.\d)"


def losses_and_logits(
    backbone: Backbone, start: KVCache, asked: Sequence[Asked], batch: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield for each question its answer's loss in nats per token, and its first token's logits."""
    for first in range(0, len(asked), batch):
        part = asked[first : first + batch]
        texts, places = [text.tokens[:-1] for text in part], [text.places for text in part]
        answers = [text.tokens[begin:end] for text in part for begin, end in text.answers]
        logits = torch.split(predict(backbone, start, texts, places), [*map(len, answers)])
        for answer, own in zip(answers, logits, strict=True):
            yield cross_entropy(own, torch.tensor(answer, device=own.device)), own[0]


@torch.no_grad()
def marks(
    backbone: Backbone,
    start: KVCache,
    questions: Sequence[Question],
    asked: Sequence[Asked],
    batch: int,
) -> dict[str, list[float]]:
    """Return each question's "loss", and for choices the "accuracy" in all and of each kind."""
    found = defaultdict(list)
    answered = losses_and_logits(backbone, start, asked, batch)
    tokens: dict[tuple[str, ...], list[int]] = {}
    for question, (loss, logits) in zip(questions, answered, strict=True):
        found["loss"].append(float(loss))
        if options := question.options:
            if options not in tokens:
                tokens[options] = option_tokens(question, backbone)
            is_right = options[int(logits[tokens[options]].argmax())] == question.answer
            found["accuracy"].append(float(is_right))
            found[f"{question.kind}_accuracy"].append(float(is_right))
    return found


def replies(
    backbone: Backbone, start: KVCache, questions: Sequence[Question], batch: int, limit: int
) -> list[str]:
    """Return a greedy reply to each question, of at most `limit` tokens or its own limit."""
    by_ending, written = defaultdict(list), dict[int, str]()
    for index, question in enumerate(questions):
        by_ending[question.reply_tokens or limit, question.until].append(index)
    document = start.texts[0].tokens
    for (tokens, until), indices in by_ending.items():
        for first in range(0, len(indices), batch):
            part = indices[first : first + batch]
            prompts = [document + backbone.encode(questions[i].prompt, start=False) for i in part]
            texts = generate(backbone, prompts, Keeping(), tokens, until, [start] * len(part))
            written.update(zip(part, texts, strict=True))
    return [written[index] for index in range(len(questions))]


def match(reply: str, wanted: Sequence[Sequence[str]]) -> float:
    """Return the share of the `wanted` things that a reply names, each in any of its spellings.

    Letter case, spacing and commas between thousands do not count. A part of a longer Latin word or
    number is no match.
    """

    def plain(text: str) -> str:
        return _THOUSANDS.sub("", " ".join(text.casefold().split()))

    def names(spelling: str) -> bool:
        return bool(re.search(_ALONE.format(re.escape(plain(spelling))), plain(reply)))

    return sum(any(map(names, spellings)) for spellings in wanted) / len(wanted)
