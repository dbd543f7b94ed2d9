"""`bench data` on a user's problems that are too long for the backbone."""

import json

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.registry import load_family


@pytest.fixture
def prepare(write, workspace, tiny_backbone):
    """Return the facts of 20 problems, whose first 4 are the test. Those in `long` are too long."""

    def prepare(long, protocols="{}"):
        rows = (
            {"question": f"{n}?", "answer": "x y " * 300 * (n in long) + "7", "split": split}
            for n, split in enumerate(["test"] * 4 + ["train"] * 16)
        )
        write("rows.jsonl", "\n".join(map(json.dumps, rows)))
        text = "name: own\nfamily: language\ndata: {problems: rows.jsonl}\n"
        text += f"params: {{backbone: {tiny_backbone}}}\nprotocols: {protocols}"
        task = lookup.find_task(str(write("own.yaml", text)))
        return load_family("language").prepare_data(task, workspace)

    return prepare


@pytest.mark.parametrize(
    ("long", "cause"),
    [(range(20), r"training .* 512 tokens \(16 are over"), (range(4), r"test .*\(4 are over")],
)
def test_a_split_with_too_few_short_problems_is_refused(prepare, long, cause):
    with pytest.raises(UsageError, match=f"too few {cause}.*raise max_tokens"):
        prepare(long)


def test_the_long_ones_are_counted_for_each_limit(prepare):
    assert prepare([0, 5, 6])["too long for quick, standard"].startswith("2 train and 1 test")
    facts = prepare(range(20), "{standard: {max_tokens: 2000}}")
    assert facts["too long for quick"].startswith("too few training problems")
    assert facts["too long for standard"].startswith("0 train and 0 test")
