"""oneDNN's products give a wide backbone the losses and gradients that torch's own do."""

import platform

import pytest
import torch
from torch.nn.functional import cross_entropy
from transformers import LlamaConfig, LlamaForCausalLM

from consolibench.core import products
from consolibench.core.products import use_fast_products

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs MKL and oneDNN"
)


@pytest.fixture(autouse=True)
def processors(tmp_path, monkeypatch):
    """The file in which Linux describes the processors, which are AMD's with AVX-512."""
    path = tmp_path / "cpuinfo"
    path.write_text("processor\t: 0\nvendor_id\t: AuthenticAMD\nflags\t: avx2 avx512f\n")
    monkeypatch.setattr(products, "processor_features", lambda: {*path.read_text().split()})
    products.onednn_is_faster.cache_clear()
    yield path
    products.onednn_is_faster.cache_clear()


def llama(width=512):
    torch.manual_seed(0)
    sizes = {"hidden_size": width, "intermediate_size": 640, "vocab_size": 300}
    config = LlamaConfig(**sizes, num_hidden_layers=1, num_attention_heads=4, mlp_bias=True)
    model = LlamaForCausalLM(config)
    torch.nn.init.normal_(model.model.layers[0].mlp.up_proj.bias)
    return model


def loss_of(model, length=110):
    tokens = torch.randint(300, (2, length), generator=torch.Generator().manual_seed(0))
    return cross_entropy(model(input_ids=tokens).logits.mT, tokens.flip(1))


def calls_of_onednn(model, length=110):
    use_fast_products(model)
    with torch.profiler.profile() as profile:
        loss_of(model, length)
    return sum(event.name == "aten::mkldnn_linear" for event in profile.events())


@pytest.mark.parametrize("learning", ["", "embed_tokens", "down_proj"])
def test_the_loss_and_gradients_are_torchs_own(learning):
    model = llama()
    for name, weight in model.named_parameters():
        weight.requires_grad_(learning in name)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    theirs = loss_of(model)
    use_fast_products(model)
    ours = loss_of(model)
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(loss, weights) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-7, rtol=1e-4)


def test_only_large_products_in_float32_go_to_onednn():
    assert calls_of_onednn(llama()) == 8  # the seven of a layer, and the head
    assert calls_of_onednn(llama(), length=1) == 0
    assert calls_of_onednn(llama(width=128)) == 0
    assert calls_of_onednn(llama().bfloat16()) == 0


@pytest.mark.parametrize(("vendor", "flags"), [("GenuineIntel", "avx512f"), ("AuthenticAMD", "")])
def test_other_processors_keep_torchs_own_products(processors, vendor, flags):
    processors.write_text(f"processor\t: 0\nvendor_id\t: {vendor}\nflags\t: avx2 {flags}\n")
    assert calls_of_onednn(llama()) == 0
