import re
from collections import Counter
from itertools import islice

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.language.data import chains
from consolibench.language.model.backbone import Backbone
from consolibench.language.replies.lm_eval_adapter import ConsolidatedLM, answer
from consolibench.language.task import Generated


def drawn(count, lengths=(1, 2, 3, 4, 5, 6), stream="a test's own"):
    return list(islice(chains.problems(stream, 10, lengths), count))


@pytest.fixture(scope="module")
def released():
    return Backbone(lookup.bundled_task("chains").params.backbone, "float32", "cpu")


def solve(question):
    """Return the answer and the length of its chain, from the text alone."""
    *lines, asked = question.splitlines()
    facts = {line.split()[0]: line.split()[2:] for line in lines}
    assert len(facts) == len(lines) == 10
    name, total, length = re.fullmatch(r"How many has (\w+)\?", asked)[1], 0, 0
    while (fact := facts[name])[1] != "coins":
        total += int(fact[0]) * {"more": 1, "fewer": -1}[fact[1]]
        name, length = fact[3], length + 1
    return (total + int(fact[0])) % 10, length


def test_each_answer_follows_from_the_facts_and_none_can_be_guessed():
    problems = drawn(600, (1, 4, 6))
    for problem, length in zip(problems, (1, 4, 6) * 200, strict=True):
        assert solve(problem.question) == (int(problem.answer), length)
        assert len(problem.solution.splitlines()) == 2 * length + 2
        assert problem.solution.endswith(f"to get {problem.answer}\n#### {problem.answer}")
    assert max(Counter(problem.answer for problem in problems).values()) < 85


def test_the_problems_are_the_same_on_every_machine():
    assert digest([problem[:4] for problem in drawn(50, stream="test")]) == "355f586500d7bc3a"


def test_no_question_of_the_test_is_trained_on_even_where_there_are_few():
    data = Generated(generator="chains", facts=2, lengths=(1,), longer=(1,), rows=2000)
    train, test = ({p.question for p in chains.find(data, s)[1]()} for s in ("train", "test"))
    assert 1500 < len(train) < 1980
    assert not train & test


def test_a_chain_longer_than_its_facts_is_refused(write):
    path = write("a.yaml", "name: a\nfamily: language\ndata: {generator: chains, facts: 8}")
    with pytest.raises(UsageError, match="a chain of 8 needs 9 facts"):
        lookup.find_task(str(path))


def test_every_line_is_six_tokens_that_spell_its_text(released):
    for problem in drawn(8):
        tokens = released.example(problem).tokens.tolist()
        text = released.tokenizer.decode(tokens, skip_special_tokens=True)
        assert text == f"{problem.prompt} {problem.solution}"
        lengths = [len(step) for step in released.steps(tokens)]
        assert lengths == [7, *[6] * 10, 7, *[6] * (len(lengths) - 13), 3]


def test_the_released_backbone_leaves_room_both_ways(released):
    replies = answer(ConsolidatedLM(released, lambda prefix: None, 128), drawn(128), 108)
    assert 0.5 < sum(reply.right for reply in replies) / len(replies) < 0.9
    assert 250_000 < released.parameters < 350_000
