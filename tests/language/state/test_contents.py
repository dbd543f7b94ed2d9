import pytest
import torch

from consolibench.language.state.contents import contents

TENSORS = {
    "scalar": lambda: torch.ones(()),
    "one of a column": lambda: torch.ones(3, 3)[:1, 0],
    "transposed": lambda: torch.ones(2, 3).T,
    "bfloat16": lambda: torch.ones(3, dtype=torch.bfloat16),
    "sparse": lambda: torch.eye(2).to_sparse(),
    "weight": lambda: torch.nn.Parameter(torch.ones(2)),
}


@pytest.mark.parametrize("kind", TENSORS)
def test_writing_to_a_tensor_changes_the_contents_of_what_holds_it(kind):
    holder = {"empty": torch.ones(0, 2), "x": TENSORS[kind]()}
    before = contents(holder)
    assert contents(holder) == before
    with torch.no_grad():
        holder["x"].mul_(2)
    assert contents(holder) != before
