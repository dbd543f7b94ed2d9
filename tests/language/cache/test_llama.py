"""The short forward pass of a Llama is transformers' own, whatever its configuration."""

import pytest
import torch

from consolibench.language.cache.kv_cache import KVCache, Text, advance
from consolibench.language.model.backbone import Backbone

YARN = {"rope_type": "yarn", "factor": 4.0, "rope_theta": 100.0}


@pytest.mark.parametrize(
    "settings",
    [
        {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu", "rms_norm_eps": 0.1},
        {"rope_parameters": YARN, "head_dim": 12, "tie_word_embeddings": True},
    ],
)
def test_its_logits_and_gradients_are_those_of_transformers(other_backbone, settings):
    model = Backbone(other_backbone("llama", **settings), "float32", "cpu").model
    weights = [weight.normal_(std=0.3).requires_grad_() for weight in model.parameters()]
    tokens, keep = [5, 9, 200, 7, 7, 31], torch.tensor([1, 4, 5])
    ours = advance(model, [KVCache([Text(0)])], {0: tokens}, keep)
    theirs = model(torch.tensor([tokens])).logits[0, keep]
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(x.square().mean(), weights) for x in (ours, theirs))
    torch.testing.assert_close(*gradients)
