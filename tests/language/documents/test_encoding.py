import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from consolibench.core.errors import MethodError
from consolibench.language import Layout, Slots
from consolibench.language.documents.encoding import decode, encode, head_bytes


def slots_of(counts, size, *, bias=False):
    """One layer with heads of so many random slots, which lie among empty ones."""
    torch.manual_seed(0)
    keys, values = torch.randn(2, 1, 1, len(counts), max(counts) + 2, size)
    ranks = torch.rand(keys.shape[:4]).argsort()
    positions = torch.where(ranks < torch.tensor(counts)[:, None], 0, -1)
    return Slots(keys, values, positions, bias=torch.randn(ranks.shape) if bias else None)


heads = st.tuples(
    st.sampled_from([0, 1, 2, 3, 64, 65, 66, 130]), st.sampled_from([1, 3, 4, 8, 16, 32])
)


@given(st.lists(heads, min_size=1, max_size=3), st.sampled_from([2, 5, 8]), st.booleans())
def test_the_count_is_the_length_and_each_number_returns_within_half_a_level(heads, size, bias):
    counts, bits = zip(*heads, strict=True)
    kept = slots_of(counts, size, bias=bias)
    encoded = encode(kept, torch.tensor([bits]))
    assert (
        len(encoded) == head_bytes(torch.tensor(counts), torch.tensor(bits), size, bias=bias).sum()
    )
    found = decode(encoded, Layout(1, len(heads), size))
    for head, (count, depth) in enumerate(heads):
        filled = kept.positions[0, 0, head] == 0
        assert (found.positions[0, 0, head] >= 0).sum() == count
        for ours, theirs in [(found.keys, kept.keys), (found.values, kept.values)]:
            error = (ours[0, 0, head, :count] - theirs[0, 0, head, filled]).abs()
            assert (error <= (theirs.max() - theirs.min()) / (2**depth - 1) / 2 + 0.005).all()
            assert (error[:1] <= 0.002).all()  # the first slot keeps 16 bits
        wanted = kept.bias[0, 0, head, filled].half().float() if bias else torch.zeros(count)
        assert found.bias[0, 0, head, :count].equal(wanted)


def test_keys_are_rounded_by_channel_and_values_by_slot():
    numbers = torch.tensor([[0.5, 9, 9], [0, 10, 2], [1, 20, 9], [3, 40, 8]])[None, None, None]
    encoded = encode(Slots(numbers, numbers, torch.zeros(1, 1, 1, 4, dtype=torch.int64)), 1)
    found = decode(encoded, Layout(1, 1, 3))
    assert found.keys[0, 0, 0].tolist() == [[0.5, 9, 9], [0, 10, 2], [0, 10, 9], [3, 40, 9]]
    assert found.values[0, 0, 0].tolist() == [[0.5, 9, 9], [0, 10, 0], [1, 20, 1], [3, 40, 3]]
    # The header, and for each side the first slot, three ranges and nine bits.
    assert len(encoded) == 3 + 2 * (6 + 12 + 2)


@pytest.mark.parametrize(
    ("bits", "scale", "message"),
    [
        (12, 1, "1 to 8, 16 or 32, not 12"),
        (torch.tensor([4, 4, 4]), 1, r"shape \(3,\), and should have \(1, 2\)"),
        (16, 1e6, "their format ends at 6.55e"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(bits, scale, message):
    kept = slots_of([3, 3], 4)
    with pytest.raises(MethodError, match=message):
        encode(Slots(kept.keys * scale, kept.values, kept.positions), bits)
