import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from consolibench.continual import (
    CannotFitError,
    Stream,
    fill,
    memory_size,
    pack,
    pack_module,
    shrink,
    sized_network,
    unpack,
    unpack_all,
    unpack_module,
)

INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]

shapes = st.lists(st.integers(0, 9), max_size=3)
depths = st.sampled_from([*range(1, 9), 32])


def stream(shape, budget=None):
    return Stream(shape, classes=4, seen=(0, 1, 2, 3), seed=0, budget=budget)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@given(shapes, depths)
def test_packing_keeps_the_shape_and_its_promise_of_size_and_a_second_loses_nothing(shape, bits):
    tensor = torch.randn(shape)
    packed = pack(tensor, bits)
    assert len(packed) <= -(-tensor.numel() * bits // 8) + 72 + 4 * len(shape)
    assert (once := unpack(packed)).shape == tensor.shape
    assert len(once.unique()) <= 2**bits
    assert torch.allclose(unpack(pack(once, bits)), once, atol=1e-6)


@pytest.mark.parametrize(("bits", "error"), [(1, 0.3634), (2, 0.1175), (3, 0.03455), (32, 0)])
def test_a_gaussian_is_rounded_with_the_least_possible_error(bits, error):
    """The errors are those of "Quantizing for Minimum Distortion" (Max, 1960)."""
    tensor = torch.randn(100_000)
    found = (unpack(pack(tensor, bits)) - tensor).square().mean()
    assert float(found) == pytest.approx(error, rel=0.04)


def test_pixels_and_integers_come_back_exactly_and_repeats_are_compressed():
    pixels, integers = torch.arange(256).repeat(100) / 255, torch.tensor([-129, 0, 1 << 40])
    packed = torch.cat([pack(pixels), pack(integers, 1)])
    first, second = unpack_all(packed)
    assert torch.allclose(first, pixels, atol=1e-7)
    assert second.equal(integers)
    assert len(packed) < 1000


def test_what_cannot_be_packed_says_why():
    with pytest.raises(ValueError, match="from 1 to 8, or 32, not 16"):
        pack(torch.ones(2), 16)
    with pytest.raises(ValueError, match="NaN or infinity"):
        pack(torch.tensor([1, torch.nan]))
    with pytest.raises(ValueError, match="complex64 cannot be packed"):
        pack(torch.ones(2, dtype=torch.complex64))
    with pytest.raises(ValueError, match="only what `pack` returned"):
        unpack(torch.ones(20))
    with pytest.raises(ValueError, match="holds 2 packed tensors; use unpack_all"):
        unpack(pack(torch.ones(2)).repeat(2))


@given(st.integers(100, 50_000), st.integers(1, 3000), st.sampled_from([0.5, 1, 2]))
def test_fill_comes_within_half_a_percent_of_the_best(budget, most, power):
    def build(count):
        return {"a": torch.zeros(int(count**power), dtype=torch.uint8)}

    size = memory_size(memory := fill(budget, build, most))
    following = next((n for n in range(1, most + 1) if int(n**power) > len(memory["a"])), None)
    assert size <= budget
    assert not following or size >= 0.995 * budget or memory_size(build(following)) > budget


@given(st.sampled_from([(1, 28, 28), (3, 8, 16), (50,)]), st.integers(900, 40_000), depths)
def test_a_sized_network_fits_and_comes_back(shape, size, bits):
    inputs = 5 * torch.rand(8, *shape)
    network = sized_network(stream(shape), size, inputs, bits=bits, layers=2)
    memory = {"network": pack_module(network, bits)}
    assert memory_size(memory) <= size
    unpack_module(
        again := sized_network(stream(shape), size, bits=bits, layers=2), memory["network"]
    )
    assert bits < 8 or torch.allclose(again(inputs), network(inputs), atol=0.2)


@given(st.integers(4, 32), st.integers(900, 9000))
def test_a_network_reads_oblong_images_that_were_shrunk_before(side, size):
    network = sized_network(stream((3, 32, 24)), size, side=side)
    assert network(shrink(torch.ones(2, 3, 32, 24), side)).shape == (2, 4)


def test_a_network_uses_most_of_its_bytes_or_says_that_none_fits():
    network = sized_network(stream((1, 28, 28)), 32_000)
    assert 31_000 < sum(weight.numel() for weight in network.parameters()) < 32_000
    with pytest.raises(CannotFitError, match="smallest network takes"):
        sized_network(stream((1, 28, 28)), 100)


def test_shrinking_takes_means_over_areas():
    line = torch.tensor([0.0, 3, 6]).expand(1, 1, 3, 3)
    assert torch.allclose(shrink(line, 2), torch.tensor([1.0, 5]).expand(1, 1, 2, 2))
    assert shrink(torch.zeros(2, 3, 8, 16), 4).shape == (2, 3, 2, 4)


@given(st.sampled_from(INTEGERS), shapes, depths)
def test_integers_and_booleans_come_back_exactly_in_their_dtype(dtype, shape, bits):
    tensor = torch.randint(-(1 << 62), 1 << 62, shape)
    tensor = tensor > 0 if dtype == torch.bool else tensor.to(dtype)
    found = unpack(pack(tensor, bits))
    assert found.dtype == dtype
    assert found.equal(tensor)


@given(st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]), depths)
def test_floats_come_back_in_their_dtype(dtype, bits):
    tensor = torch.randn(50).to(dtype)
    found = unpack(pack(tensor, bits))
    assert found.dtype == dtype
    assert bits < 32 or found.equal(tensor)


def test_a_boolean_takes_one_bit():
    assert len(pack(torch.rand(8000) > 0.5)) < 1000 + 30


@given(st.data(), st.integers(1, 8))
def test_few_distinct_values_come_back_exactly_however_rare_or_far(data, bits):
    numbers = st.floats(width=32, allow_nan=False, allow_infinity=False)
    values = data.draw(st.lists(numbers, min_size=1, max_size=min(2**bits, 16)))
    tensor = torch.full([100_000], values[0])
    tensor[torch.randperm(len(tensor))[: len(values)]] = torch.tensor(values)
    assert unpack(pack(tensor, bits)).equal(tensor)


@given(st.integers(2, 4), st.sampled_from([-1e6, -1e3, 1e3, 1e6]))
def test_an_outlier_gets_a_level_and_the_rest_keep_theirs(bits, outlier):
    tensor = torch.randn(50_000)
    tensor[123] = outlier
    found = unpack(pack(tensor, bits))
    assert found[123] == outlier
    assert (found - tensor).square().mean() < 0.2  # three levels give 0.19


@given(st.integers(5, 8), st.floats(1e-20, 1e20), st.floats(-100, 100))
def test_even_levels_miss_by_at_most_half_a_step(bits, scale, offset):
    tensor = scale * (torch.randn(300) + offset)
    step = (tensor.max() - tensor.min()) / (2**bits - 1)
    assert (unpack(pack(tensor, bits)) - tensor).abs().max() <= 0.505 * step


@given(depths, st.integers(1, 4))
def test_a_module_keeps_statistics_of_any_scale_exactly(bits, decades):
    def network():
        return nn.Sequential(nn.BatchNorm1d(13, momentum=None), nn.Linear(13, 3))

    inputs = (torch.randn(200, 13) + 3) * torch.logspace(-decades, decades, 13)
    trained, again = network(), network()
    trained(inputs)
    unpack_module(again, pack_module(trained, bits))
    assert all(a.equal(b) for a, b in zip(trained.buffers(), again.buffers(), strict=True))
    assert len(again[1].weight.unique()) <= 2**bits
    assert bits < 8 or torch.allclose(again.eval()(inputs), trained.eval()(inputs), atol=0.02)


@given(st.integers(1000, 20_000), st.integers(1, 8), st.sampled_from(["weight", "input"]))
def test_a_sized_network_leaves_the_room_that_it_is_asked_to(size, bits, per):
    network = sized_network(stream((1, 28, 28)), size, **{f"spare_bits_per_{per}": bits})
    weights = nn.utils.parameters_to_vector(network.parameters())
    beside = torch.randn(len(weights) if per == "weight" else network[0].shape)
    assert memory_size({"net": pack_module(network), "beside": pack(beside, bits)}) <= size


@given(st.integers(0, 40), st.integers(-200, 200), st.integers(1, 600), st.sampled_from([1, 999]))
def test_compressed_integers_come_back_exactly(spread, centre, count, scale):
    codes = (centre + spread / 4 * torch.randn(count)).round().long() * scale
    assert unpack(pack(codes)).equal(codes)


@pytest.mark.parametrize("deviation", [0.5, 1, 4, 20])
def test_uneven_codes_take_little_more_than_their_entropy(deviation):
    codes = (deviation * torch.randn(20_000)).round().long()
    shares = codes.unique(return_counts=True)[1] / len(codes)
    assert 8 * len(pack(codes)) / len(codes) < 1.04 * -(shares * shares.log2()).sum()
