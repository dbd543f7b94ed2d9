"""`fast_linear` can stand wherever torch's `linear` does."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.nn.functional import linear

from consolibench.core import products
from consolibench.core.products import fast_linear

pytestmark = [
    pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN"),
    pytest.mark.filterwarnings("ignore:.*torch.jit.script"),  # which forward_ad loads
]


@pytest.fixture(autouse=True)
def _onednn_for_small_products(monkeypatch):
    monkeypatch.setattr(products, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(products, "_LEAST_WEIGHTS", 1)
    monkeypatch.setattr(products, "_LEAST_ROWS_BACKWARD", 1)


def gradients(f, x, w):
    return torch.autograd.grad(f(x, w).sum(), (x, w))


def second_gradients(f, x, w):
    (first,) = torch.autograd.grad(f(x, w).sum(), w, create_graph=True)
    return torch.autograd.grad(first.square().sum(), (x, w))


def gradient_of_each_example(f, x, w):
    return torch.vmap(torch.func.grad(lambda w, x: f(x, w).sum()), (None, 0))(w, x)


def a_constant_within_vmap(f, x, w):
    return torch.vmap(lambda scale: scale * f(x, w))(torch.arange(2.0))


def jacobian(f, x, w):
    return torch.autograd.functional.jacobian(f, (x, w), vectorize=True)


def forward_mode(f, x, w):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()), w)).tangent


def in_bfloat16(f, x, w):
    with torch.autocast("cpu"):
        return f(x, w)


def in_float64(f, x, w):
    return f(x.double(), w.double())


@pytest.mark.parametrize(
    "use",
    [
        gradients,
        second_gradients,
        gradient_of_each_example,
        a_constant_within_vmap,
        jacobian,
        forward_mode,
        in_bfloat16,
        in_float64,
    ],
)
def test_it_gives_what_torch_does(use):
    torch.manual_seed(0)
    x, w = torch.randn(2, 4, 3, requires_grad=True), torch.randn(5, 3, requires_grad=True)
    ours = use(lambda x, w: fast_linear(x, w).tanh(), x, w)
    torch.testing.assert_close(ours, use(lambda x, w: linear(x, w).tanh(), x, w))


def test_the_gradients_go_to_onednn_too():
    x, w = torch.ones(4, 3, requires_grad=True), torch.ones(5, 3, requires_grad=True)
    with torch.profiler.profile() as profile:
        gradients(fast_linear, x, w)
    assert sum(event.name == "aten::mkldnn_linear" for event in profile.events()) == 3
