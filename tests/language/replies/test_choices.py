"""Scoring the answer alone, and the likeliest option."""

import json

import pytest
import torch

from consolibench.language.data.formats import Problem
from consolibench.language.model.passes import score
from consolibench.language.replies import choices

CHOICE = Problem("Which?\n(A)one\n(B)two\n(C)six", "B", "B", "letters")


def test_the_loss_is_on_the_answer_alone_after_its_mark(backbone):
    tokens, prompt = backbone.answer_example(Problem("How many?", "Some.\n72", "72", "number"))
    before, scored = map(backbone.tokenizer.decode, (tokens[1:prompt], tokens[prompt:]))
    assert (before, scored) == ("Question: How many?\nAnswer:\n#### ", "72")


def test_where_a_letter_takes_the_space_before_it_that_is_its_token(real_backbone, backbone):
    real = type(backbone)(real_backbone, "float32", "cpu")
    tokens, prompt = real.answer_example(CHOICE)
    assert real.tokenizer.decode(tokens[prompt:]) == " B"
    assert real.tokenizer.decode(choices.letter_tokens([CHOICE], real)) == " A B C D E"


def test_the_options_logits_differ_as_the_likelihoods_of_their_letters(backbone, mixing_rewrite):
    letters = choices.letter_tokens([CHOICE], backbone)
    examples = [backbone.answer_example(CHOICE._replace(answer=x)) for x in ("A", "B", "CD")]
    scored = score(backbone, examples, mixing_rewrite, 2, options=letters)
    torch.testing.assert_close(scored.options[0], scored.options[2])
    lead = scored.options[0, 0] - scored.options[0, 1]
    assert lead.item() == pytest.approx((scored.nats[1] - scored.nats[0]).item(), abs=1e-4)
    assert choices.letter_tokens([CHOICE, CHOICE._replace(answer="7")], backbone) == []


def test_only_the_options_on_offer_compete_and_any_right_one_counts():
    problems = [CHOICE, CHOICE, CHOICE._replace(answer="AC")]
    logits = torch.tensor([[0, 1, 0, 5, 5], [2, 1, 0, 0, 0], [0, 1, 2, 0, 0]])
    assert choices.is_likeliest_right(problems, logits) == [True, False, True]


def test_a_task_of_letters_reports_both(run_method, sums, write):
    rows = [
        {"question": f"{n}?", "choices": ["yes", "no"], "answer": "AB"[n % 2]} for n in range(40)
    ]
    task = {
        "name": "letters",
        "family": "language",
        "data": {
            "problems": str(write("letters.jsonl", "\n".join(map(json.dumps, rows)))),
            "question": ["question", "choices"],
        },
        "params": {"backbone": sums.read_text().rpartition("backbone: ")[2].strip("}\n")},
        "loss_on": "answer",
    }
    scores = run_method("online", write("letters.yaml", json.dumps(task))).scores
    assert scores.metrics["reference_tokens"] == 1
    assert scores.items["choice_accuracy"].count == 6
