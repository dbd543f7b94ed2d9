"""The kernel, herding, the gradient features and the classifiers that recall fits."""

import pytest
import torch
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from consolibench.continual import (
    Kernel,
    Store,
    Stream,
    fit_kernel_ridge,
    gradient_features,
    herd,
    train_convnet,
    uniformly_from,
)

STREAM = Stream((4,), classes=3, seen=(0, 1, 2), seed=0, budget=None)


@pytest.fixture
def examples():
    torch.manual_seed(0)
    labels = torch.arange(300) % 3
    return torch.randn(300, 4) + 2 * torch.eye(3, 4)[labels], labels


def test_kernel_ridge_is_scikit_learns_and_fewer_centres_come_close(examples):
    x, y = examples
    exact, fewer = (fit_kernel_ridge(STREAM, uniformly_from(x, y), centres=n) for n in (300, 100))
    points, targets = exact.kernel(x), torch.eye(3)[y]
    peer = KernelRidge(alpha=0.5, kernel="rbf", gamma=3 / 2).fit(points, targets - 1 / 3)
    assert exact(x).numpy() / 10 == pytest.approx(peer.predict(points) + 1 / 3, abs=1e-3)
    assert (fewer(x) - exact(x)).abs().mean() / 10 < 0.01


def test_with_many_examples_it_is_ridge_regression_on_nystroms_features():
    torch.manual_seed(0)
    y = torch.arange(20000) % 3
    x = torch.randn(20000, 4) + 2 * torch.eye(3, 4)[y]
    fitted = fit_kernel_ridge(STREAM, uniformly_from(x, y), centres=600)
    basis = Nystroem(gamma=3 / 2, n_components=600).fit(fitted.centres.double())
    features = basis.transform(fitted.kernel(x).double())
    peer = Ridge(alpha=0.5).fit(features, torch.eye(3)[y])
    # In so few dimensions, the penalty that keeps float32 stable moves the outputs by 0.003.
    assert abs(fitted(x).numpy() / 10 - peer.predict(features)).mean() < 0.005


def test_herding_takes_the_point_that_brings_the_mean_nearest(examples):
    x, chosen = examples[0], []
    for size in range(1, 11):
        misses = ((x[chosen].sum(0) + x) / size - x.mean(0)).norm(dim=1)
        misses[chosen] = torch.inf
        chosen.append(int(misses.argmin()))
    assert herd(x, 10).tolist() == chosen
    assert sorted(herd(x[:5], 10).tolist()) == [0, 1, 2, 3, 4]


def test_herding_with_a_kernel_gives_each_cluster_its_share():
    torch.manual_seed(0)
    clusters = torch.tensor([0] * 100 + [1] * 60 + [2] * 40)
    x = torch.eye(3)[clusters] + torch.randn(200, 3) / 100
    kernel = Kernel(x)
    assert clusters[herd(kernel(x), 10, kernel)].bincount().tolist() == [5, 3, 2]


def test_a_store_drops_the_last_examples_of_a_class_if_the_best_come_first():
    stream = Stream((1,), classes=2, seen=(0, 1), seed=0, budget=500)
    x, memory = torch.arange(200.0)[:, None], {}
    for label in (0, 1):
        store = Store(stream, memory, bits=32)
        estimate = store.share(x, classes=label + 1)
        memory = store.fill(x, torch.full((200,), label), best_first=True)
    store = Store(stream, memory)
    for kept in (store.inputs[store.labels == label] for label in (0, 1)):
        assert kept.equal(x[: len(kept)])
        assert len(kept) <= estimate < 1.2 * len(kept)


def test_gradient_features_tell_directions_apart_and_have_a_derivative():
    stripes = (torch.arange(12) // 2 % 2).float().expand(1, 3, 12, 12)
    images = torch.cat([stripes, stripes.roll(1, -1), stripes.mT, 0 * stripes]).requires_grad_()
    upright, moved, lying, _ = features = gradient_features(images, cells=2)
    assert features.shape == (4, 4 * 15)
    assert (upright - moved).norm() < (upright - lying).norm() / 3
    features.sum().backward()
    assert images.grad.isfinite().all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 9), (1, 28, 28)])
def test_images_of_any_shape_have_features_and_a_convnet(shape):
    x, y = torch.rand(1, *shape), torch.tensor([2])
    assert gradient_features(x).isfinite().all()
    assert train_convnet(STREAM, uniformly_from(x, y), steps=1, channels=2)(x).shape == (1, 3)


def test_a_convnet_refuses_traces(examples):
    with pytest.raises(ValueError, match="takes images, and this memory holds traces"):
        train_convnet(STREAM, uniformly_from(*examples))
