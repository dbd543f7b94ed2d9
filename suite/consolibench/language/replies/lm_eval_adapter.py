"""Connects to lm-eval: a model that applies the method, and the task that measures accuracy.

lm-eval's own `hf` model would skip the method.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from lm_eval.api.model import TemplateLM
from lm_eval.api.task import ConfigurableTask
from lm_eval.evaluator import evaluate
from lm_eval.models.utils import normalize_gen_kwargs
from lm_eval.utils import get_rolling_token_windows, make_disjoint_window

from consolibench.core import progress
from consolibench.core.errors import UsageError
from consolibench.language.answers import is_right
from consolibench.language.cache.kv_cache import KVCache, Text
from consolibench.language.cache.rewrites import Rewrite
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone, Example
from consolibench.language.model.hooks import Hook
from consolibench.language.model.passes import as_hook, as_replies, generate, score
from consolibench.language.replies.shared_starts import shared_starts

log = logging.getLogger(__name__)

_NAME = "consolibench"  # of the task that lm-eval is given


class ConsolidatedLM(TemplateLM):  # type: ignore[misc]  # lm-eval has no types
    """A model for lm-eval whose cache is changed after each step, of prompts and replies alike.

    Args:
        backbone: The language model.
        hook: What to call at the end of each step.
        batch_size: How many texts are read together.
        greedy: Examples in whose solutions every token has been found to be the model's likeliest.
            It would write just those, so their prompts need no generating.
    """

    def __init__(
        self,
        backbone: Backbone,
        hook: Hook | Rewrite,
        batch_size: int,
        greedy: Iterable[Example] = (),
    ) -> None:
        super().__init__()
        self.tokenizer, self.batch_size = backbone.tokenizer, batch_size
        self._backbone, self._hook = backbone, hook
        self._known: dict[tuple[int, ...], list[int]] = {}  # by prompt, the reply with its end
        for tokens, prompt in greedy:
            *before, last = reply = tokens[prompt:].tolist()
            if last in backbone.end_tokens and backbone.end_tokens.isdisjoint(before):
                self._known[tuple(tokens[:prompt].tolist())] = reply

    @property
    def eot_token_id(self) -> int:
        return int(self.tokenizer.eos_token_id)

    @property
    def prefix_token_id(self) -> int:
        start = self.tokenizer.bos_token_id
        return self.eot_token_id if start is None else int(start)

    @property
    def tokenizer_name(self) -> str:
        return str(self.tokenizer.name_or_path).replace("/", "__")

    def apply_chat_template(
        self, chat_history: list[dict[str, str]], add_generation_prompt: bool = True
    ) -> str:
        text: str = self.tokenizer.apply_chat_template(
            chat_history,
            tokenize=False,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=not add_generation_prompt,
        )
        return text

    def tok_encode(
        self, string: str, add_special_tokens: bool | None = None, **_: Any
    ) -> list[int]:
        if add_special_tokens is None:  # a chat template has put the first token in already
            add_special_tokens = not string.startswith(self.tokenizer.decode(self.prefix_token_id))
        return self._backbone.encode(string, start=add_special_tokens)

    def generate_until(self, requests: Sequence[Any], disable_tqdm: bool = False) -> list[str]:
        by_options = defaultdict(list)
        for index, request in enumerate(requests):
            options = normalize_gen_kwargs(request.args[1])
            if options["do_sample"]:
                raise UsageError('Replies are greedy; pass gen_kwargs={"do_sample": False}.')
            limit = min(options["max_gen_toks"], self._backbone.max_positions // 2)
            by_options[limit, tuple(filter(None, options["until"]))].append(index)
        replies: dict[int, str] = {}
        for (limit, until), indices in by_options.items():
            contexts = (requests[index].args[0] for index in indices)
            prompts = [self.tok_encode(context) or [self.prefix_token_id] for context in contexts]
            prompts = _truncate_left(prompts, self._backbone.max_positions - limit)
            for rows, written in self._replies(prompts, limit, until):
                replies.update(zip((indices[row] for row in rows), written, strict=True))
                progress.report(len(replies) / len(requests))
        return [replies[index] for index in range(len(requests))]

    def _replies(
        self, prompts: Sequence[Sequence[int]], limit: int, until: Sequence[str]
    ) -> Iterator[tuple[list[int], list[str]]]:
        """Yield the indices of some prompts with their replies, until all have one."""
        found = enumerate(self._known.get(tuple(prompt)) for prompt in prompts)
        known = {row: reply[:limit] for row, reply in found if reply}
        yield [*known], as_replies(self._backbone, [*known.values()], until)
        others = [row for row in range(len(prompts)) if row not in known]
        for places, starts in self._batches([prompts[row] for row in others]):
            rows = [others[place] for place in places]
            batch = [prompts[row] for row in rows]
            yield rows, generate(self._backbone, batch, self._hook, limit, until, starts)

    def loglikelihood_rolling(
        self, requests: Sequence[Any], disable_tqdm: bool = False
    ) -> list[float]:
        def parts_of(text: str) -> list[tuple[Any, list[int], list[int]]]:
            windows = get_rolling_token_windows(
                self.tok_encode(text), self.prefix_token_id, self._backbone.max_positions, 1
            )
            return [(None, before, after) for before, after in map(make_disjoint_window, windows)]

        by_text = [parts_of(*request.args) for request in requests]
        scored = iter(self._loglikelihood_tokens([part for parts in by_text for part in parts]))
        return [sum(value for value, _ in islice(scored, len(parts))) for parts in by_text]

    def _loglikelihood_tokens(
        self, requests: Sequence[tuple[Any, list[int], list[int]]], **_: Any
    ) -> list[tuple[float, bool]]:
        for pair, _before, after in requests:
            if not after:  # lm-eval's own model refuses it too
                raise UsageError(
                    f"The continuation in {pair!r:.200} adds no token to its context, so it has no "
                    "likelihood; start it with a space, or end the context earlier."
                )
        texts = [before + after for _, before, after in requests]
        texts = _truncate_left(texts, self._backbone.max_positions + 1)
        examples = [
            Example(torch.tensor(text), max(1, len(text) - len(after)))
            for text, (_, _, after) in zip(texts, requests, strict=True)
        ]
        prompts = [text[: example.prompt] for text, example in zip(texts, examples, strict=True)]
        results: dict[int, tuple[float, bool]] = {}
        for rows, starts in self._batches(prompts):
            batch = [examples[row] for row in rows]
            totals = score(self._backbone, batch, self._hook, self.batch_size, starts=starts)
            pairs = zip((-totals.nats).tolist(), totals.is_greedy.tolist(), strict=True)
            results.update(zip(rows, pairs, strict=True))
        return [results[row] for row in range(len(examples))]

    def _starts(self, prompts: Sequence[Sequence[int]]) -> Iterator[tuple[int, KVCache]]:
        """Yield each prompt's index, in any order, with a cache that may hold its first tokens."""
        return ((index, KVCache([Text(0)])) for index in range(len(prompts)))

    def _batches(
        self, prompts: Sequence[Sequence[int]]
    ) -> Iterator[tuple[Sequence[int], Sequence[KVCache]]]:
        starts = self._starts(prompts)
        while batch := list(islice(starts, self.batch_size)):
            yield [index for index, _ in batch], [start for _, start in batch]


class SharingLM(ConsolidatedLM):
    """Reads the steps with which several requests start only once, as those of one context are."""

    def _starts(self, prompts: Sequence[Sequence[int]]) -> Iterator[tuple[int, KVCache]]:
        return shared_starts(self._backbone, prompts, as_hook(self._hook))


def _truncate_left(texts: list[list[int]], limit: int) -> list[list[int]]:
    """Keep the last `limit` tokens of each text, with a warning if any is cut."""
    if count := sum(len(text) > limit for text in texts):
        log.warning("%d texts are over %d tokens, and lose their start.", count, limit)
    return [text[-limit:] for text in texts]


class GradedReply(NamedTuple):
    """A model's reply to one problem, and whether it is right."""

    reply: str
    right: bool


def answer(model: Any, problems: Sequence[Problem], tokens: int) -> list[GradedReply]:
    """Have a model of lm-eval answer each problem, zero-shot and greedily, in at most `tokens`."""
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    rows = Dataset.from_list([problem._asdict() for problem in problems])
    config = {
        "task": _NAME,
        "custom_dataset": lambda **_: {"test": rows},
        "test_split": "test",
        "num_fewshot": 0,
        "output_type": "generate_until",
        # These are functions because lm-eval would read a string as a template.
        "doc_to_text": lambda row: Problem(**row).prompt,
        "doc_to_target": lambda row: row["answer"],
        "generation_kwargs": {"until": ["Question:"], "do_sample": False, "max_gen_toks": tokens},
        "process_results": _grade,
        "metric_list": [{"metric": "accuracy", "aggregation": "mean", "higher_is_better": True}],
    }
    tasks = {_NAME: ConfigurableTask(config=config)}
    results = evaluate(model, {"tasks": tasks}, bootstrap_iters=0)
    samples = sorted(results["samples"][_NAME], key=lambda sample: sample["doc_id"])
    return [
        GradedReply(sample["filtered_resps"][0], bool(sample["accuracy"])) for sample in samples
    ]


def _grade(row: dict[str, Any], replies: list[str]) -> dict[str, float]:
    return {"accuracy": float(is_right(replies[0], row["answer"], row["kind"]))}
