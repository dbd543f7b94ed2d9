"""The pretrained language model with its tokenizer, and the tokenised examples that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
import transformers
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from consolibench.core.products import use_fast_products
from consolibench.family.contract import portable
from consolibench.language.cache.kv_cache import ATTENTION
from consolibench.language.cache.rotation import Pairing, find_pairing
from consolibench.language.data.formats import Problem
from consolibench.language.task import MAX_TOKENS

ANSWER_MARK = "####"  # as the solutions of GSM8K have it before their answer


class Example(NamedTuple):
    """A prompt and its solution as tokens.

    Attributes:
        tokens: The prompt, the solution and the end token, of shape (length).
        prompt: The length of the prompt. The loss is taken on the tokens after it.
    """

    tokens: Tensor
    prompt: int


@portable
@dataclass(frozen=True)
class Examples:
    """A sequence of `Example`s, packed so that a million are cheap to store and to send.

    Attributes:
        tokens: The tokens of all examples, one after the other.
        bounds: Where each example starts in `tokens`, and where the last ends: (examples + 1).
        prompts: The length of each prompt: (examples).
    """

    tokens: Tensor
    bounds: Tensor
    prompts: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        """Pack separate examples."""
        return cls(
            torch.cat([example.tokens for example in examples]),
            torch.tensor([0, *accumulate(len(example.tokens) for example in examples)]),
            torch.tensor([example.prompt for example in examples]),
        )

    def __len__(self) -> int:
        return len(self.prompts)

    def __getitem__(self, index: int) -> Example:
        start, end = self.bounds[range(len(self))[index] :][:2]
        return Example(self.tokens[start:end], int(self.prompts[index]))

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))


class Tokeniser:
    """Turns problems into the tokens of a model, whose weights it does not load.

    Args:
        place: A name on the Hugging Face hub, or a folder.
        revision: A commit on the hub.

    Attributes:
        tokenizer: The model's tokenizer, as transformers loads it.
        max_positions: The most tokens that the model can read.
    """

    def __init__(self, place: str | Path, revision: str | None = None) -> None:
        options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        self.tokenizer = AutoTokenizer.from_pretrained(place, **options)
        self.max_positions = readable_positions(AutoConfig.from_pretrained(place, **options))
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        is_added = sample["special_tokens_mask"]
        self._start_tokens = sample["input_ids"][: sum(takewhile(bool, is_added))]

    def encode(self, text: str, *, start: bool = True) -> list[int]:
        """Tokenise a text, after any tokens that the tokenizer puts at the `start` of one.

        Some tokenizers add an end token too. That is left out, since the text is to be continued.
        """
        tokens = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return [*(self._start_tokens if start else ()), *tokens]

    def example(self, problem: Problem) -> Example:
        """Tokenise a problem as its prompt, its solution and the end token."""
        prompt = self.encode(problem.prompt)
        whole = self.encode(f"{problem.prompt} {problem.solution}")
        tokens = [*prompt, *whole[len(prompt) :], self.tokenizer.eos_token_id]
        return Example(torch.tensor(tokens, dtype=torch.int32), len(prompt))

    def answer_example(self, problem: Problem) -> Example:
        """Tokenise a problem so that the loss is on its answer alone, after a line with its mark.

        Where the space after the mark is a token of its own, that belongs to the prompt.
        """
        marked = f"{problem.prompt}\n{ANSWER_MARK} "
        before, tokens = self.encode(marked), self.encode(marked + problem.answer)
        shared = sum(takewhile(bool, map(eq, before, tokens[:-1])))
        return Example(torch.tensor(tokens, dtype=torch.int32), shared)


class Backbone(Tokeniser):
    """A frozen causal language model, set up with the attention that reads rewritten caches.

    Args:
        place: A name on the Hugging Face hub, or a folder.
        dtype: "float32" or "bfloat16".
        device: The device of torch to load it on.
        revision: A commit on the hub.

    Attributes:
        model: The model, as transformers loads it.
        parameters: How many weights the model has.
        frequencies: The angles of its rotary embedding for one position. It may have none.
        end_tokens: The tokens that end a reply.
    """

    def __init__(
        self, place: str | Path, dtype: str, device: str, revision: str | None = None
    ) -> None:
        transformers.logging.disable_progress_bar()
        super().__init__(place, revision)
        options = {"revision": revision, "trust_remote_code": False}
        options |= {"use_safetensors": True, "output_loading_info": True}
        options["use_kernels"] = False  # or on a GPU, transformers fetches code from the hub
        self.model, report = AutoModelForCausalLM.from_pretrained(
            place, dtype=dtype, attn_implementation=ATTENTION, **options
        )
        if missing := report["missing_keys"]:
            raise ValueError(f"it lacks the weight {min(missing)}")
        self.model.to(device).eval().requires_grad_(False)
        use_fast_products(self.model)
        self.parameters: int = self.model.num_parameters()
        buffers = self.model.named_buffers()
        rotary = (buffer for name, buffer in buffers if name.endswith("inv_freq"))
        self.frequencies: Tensor = next(rotary, torch.zeros(0, device=device)).float()
        eos = self.model.generation_config.eos_token_id
        self.end_tokens = {self.tokenizer.eos_token_id, *(eos if isinstance(eos, list) else [eos])}
        self._pieces: dict[int, str] = {}

    @cached_property
    def pairing(self) -> Pairing | None:
        """Which channels of a key the `frequencies` turn together, if all layers do that alike."""
        return find_pairing(self.model, self.frequencies, self.encode("a")[-1])

    def piece(self, token: int) -> str:
        """Return the text of one token."""
        if token not in self._pieces:
            self._pieces[token] = self.tokenizer.decode([token])
        return self._pieces[token]

    def ends_line(self, token: int) -> bool:
        """Return whether the token contains a line break."""
        return "\n" in self.piece(token)

    def steps(self, tokens: Sequence[int], longest: int | None = None) -> Iterator[list[int]]:
        """Yield the tokens line by line, and a line in parts of at most `longest` tokens."""
        start = 0
        for end, token in enumerate(tokens, 1):
            if self.ends_line(token) or end == len(tokens) or end - start == longest:
                yield list(tokens[start:end])
                start = end


def readable_positions(config: Any) -> int:
    """Return the most tokens that a model can read step by step.

    Past its original length LongRoPE rotates all keys anew, which a cache cannot follow.
    """
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", MAX_TOKENS)
