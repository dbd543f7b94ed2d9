"""Finds a backbone, checks that it is supported, and downloads it.

Planning uses this file, so it imports torch and transformers only for a model that it has not seen.
"""

from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.pretrained import (
    PretrainedModel,
    cause,
    choose_another,
    download_files,
    explain_failed_download,
    find_model,
)

_SETTING = "backbone"
_ANOTHER = choose_another(_SETTING)
_TOKENIZER_FILES = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"


def find_backbone(reference: str, workspace: Workspace) -> PretrainedModel:
    """Describe the backbone that NAME, NAME@REVISION or a folder refers to."""
    return find_model(reference, _SETTING, _examine, workspace)


def download_backbone(model: PretrainedModel) -> None:
    """Fetch the weights and the tokenizer, so that phase 1 needs no network."""
    if not model.is_on_the_hub:
        return
    from huggingface_hub import is_offline_mode
    from transformers import AutoTokenizer

    fix = "it needs safetensors weights and a tokenizer, and its first use needs a connection"
    with explain_failed_download(model.name, _SETTING, fix):
        download_files(model, ["generation_config.json"])
        tokenizer = AutoTokenizer.from_pretrained(
            model.name, revision=model.revision, trust_remote_code=False
        )
        # transformers takes a file that it fails to fetch for one that the model does not have.
        if not is_offline_mode():
            download_files(model, [*_TOKENIZER_FILES, *tokenizer.vocab_files_names.values()])


def unsupported_backbone(name: str, reason: str) -> UsageError:
    """Return the error for a model whose cache cannot be rewritten."""
    return UsageError(
        f"The cache of {name} cannot be rewritten, since {reason}; {_ANOTHER}, such as a Llama."
    )


def _examine(name: str, folder: Path) -> int:
    """Build the model without weights, check its kind of cache, and count its parameters."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache, DynamicLayer
    from transformers.cache_utils import DynamicSlidingWindowLayer

    from consolibench.language.model.backbone import readable_positions

    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except Exception as error:  # a configuration may hold anything
        message = f"{name} is no causal language model ({cause(error)}); {_ANOTHER}."
        raise UsageError(message) from error

    def keeps_everything(layer: Any) -> bool:
        if type(layer) is DynamicSlidingWindowLayer:  # one as long as the context never slides
            return bool(layer.sliding_window >= readable_positions(config))
        return type(layer) is DynamicLayer

    if not all(map(keeps_everything, DynamicCache(config=config).layers)):
        raise unsupported_backbone(
            name, "some of its layers keep a sliding window or a recurrent state"
        )
    if config.is_encoder_decoder or not model.is_backend_compatible():
        raise unsupported_backbone(name, "it does not use transformers' common attention interface")
    return int(model.num_parameters())
