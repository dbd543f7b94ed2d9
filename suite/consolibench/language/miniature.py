"""Builds the tasks of `bench check` and the tests: sums and notes, on a small random Llama."""

import json
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast


def build(folder: Path) -> None:
    """Write `sums.yaml`, `sums-budget.yaml` and `notes.yaml`, with their data and backbone."""
    _save_backbone(folder / "backbone")
    rows = (
        {"question": f"What is {a} + {b}?", "answer": f"Add.\n{a} + {b} = {a + b}\n#### {a + b}"}
        for a in range(10)
        for b in range(7, 13)
    )
    (folder / "sums.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name, budget in {"sums": "", "sums-budget": ", keep: 0.5"}.items():
        (folder / f"{name}.yaml").write_text(
            f"name: {name}\nfamily: language\ndata: {{problems: sums.jsonl}}\n"
            f"params: {{backbone: backbone{budget}}}\n"
        )
    (folder / "notes.jsonl").write_text("\n".join(map(json.dumps, map(_note, range(4)))))
    (folder / "notes.yaml").write_text(
        "name: notes\nfamily: language\ndata: {documents: notes.jsonl}\n"
        "params: {backbone: backbone, keep: 0.25}\nprotocols: {quick: {reply_tokens: 2}}\n"
    )


def _note(number: int) -> dict[str, object]:
    """Return a short document of sums, with two questions on it."""
    terms = range(number, 2 * number + 6)
    return {
        "context": "\n".join(f"{a} + {number} = {a + number}." for a in terms),
        "questions": [f"{a} + {number}?" for a in terms[:2]],
        "answers": [a + number for a in terms[:2]],
    }


def _save_backbone(folder: Path) -> None:
    """Save a random model whose tokens are bytes, and which often writes a line break."""
    tokens = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    special = {"bos_token": "<s>", "eos_token": "</s>"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bytewise, **special)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    ends = {"bos_token_id": 0, "eos_token_id": 1}
    config = LlamaConfig(vocab_size=len(tokens), initializer_range=0.2, **sizes, **heads, **ends)
    model = LlamaForCausalLM(config)
    model.lm_head.weight.data[tokenizer.encode("\n")[-1]] *= 3
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
