import json
import shutil

import pytest
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from consolibench.core.errors import UsageError
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone, Example
from consolibench.language.model.passes import continue_texts, score
from consolibench.language.replies.lm_eval_adapter import ConsolidatedLM, answer


def online(prefix):
    return None


def both(folder):
    ours = ConsolidatedLM(Backbone(folder, "float32", "cpu"), online, 4)
    return ours, HFLM(str(folder), dtype="float32", device="cpu", batch_size=4)


def asked(kind, *arguments):
    return [Instance(kind, {}, given, index) for index, given in enumerate(arguments)]


def test_without_rewrites_it_is_lm_evals_own_model(tiny_backbone, problems):
    ours, theirs = both(tiny_backbone)
    assert answer(ours, problems, 24) == answer(theirs, problems, 24)

    pairs = asked("loglikelihood", ("One\ntwo ", "three\nfour"), ("", "a\nb"), ("a" * 2100, "b\nc"))
    for found, expected in zip(ours.loglikelihood(pairs), theirs.loglikelihood(pairs), strict=True):
        assert found == pytest.approx(expected, 1e-4)
    texts = asked("loglikelihood_rolling", ("One\ntwo",), (("long " * 200 + "\n") * 3,))
    assert ours.loglikelihood_rolling(texts) == pytest.approx(
        theirs.loglikelihood_rolling(texts), 1e-4
    )


@pytest.mark.parametrize("limit", [3, 24])
def test_a_solution_that_is_known_to_be_greedy_is_not_generated(backbone, problems, limit):
    def watching(prefix):
        read.add(tuple(prefix.tokens[: len(prompt)].tolist()))

    prompt, read = backbone.encode(problems[0].prompt), set()
    (written,) = continue_texts(backbone, [prompt], online, 6)
    backbone.end_tokens.add(written[-1])
    (written,) = continue_texts(backbone, [prompt], online, 6)
    greedy = Example(torch.tensor(prompt + written), len(prompt))
    unfinished = Example(greedy.tokens[:-1], len(prompt))
    expected = answer(ConsolidatedLM(backbone, online, 4), problems[:3], limit)
    for known, is_generated in (greedy, False), (unfinished, True):
        assert (
            answer(ConsolidatedLM(backbone, watching, 4, [known]), problems[:3], limit) == expected
        )
        assert any(tuple(prompt[: len(start)]) == start for start in read) == is_generated


def with_tokenizer(tiny_backbone, folder, change):
    shutil.copytree(tiny_backbone, folder)
    content = json.loads((folder / "tokenizer.json").read_text())
    change(content)
    (folder / "tokenizer.json").write_text(json.dumps(content))
    return folder


def test_a_continuation_that_adds_no_token_is_refused_as_by_lm_eval(tiny_backbone, tmp_path):
    def merge(content):
        content["model"]["vocab"]["ab"] = content["model"]["vocab"].pop("~")
        content["model"]["merges"] = [["a", "b"]]

    ours, theirs = both(with_tokenizer(tiny_backbone, tmp_path / "merged", merge))
    with pytest.raises(AssertionError):
        theirs.loglikelihood(asked("loglikelihood", ("c a", "b")))
    with pytest.raises(UsageError, match=r"'c a', 'b'.* adds no token"):
        ours.loglikelihood(asked("loglikelihood", ("c a", "b")))
    pair = asked("loglikelihood", ("c a", "b d"))
    assert ours.loglikelihood(pair)[0] == pytest.approx(theirs.loglikelihood(pair)[0], 1e-4)


def test_an_end_token_that_the_tokenizer_appends_is_only_at_the_end(backbone, problems, tmp_path):
    def append(content):
        template = content["post_processor"]
        template["single"].append({"SpecialToken": {"id": "</s>", "type_id": 0}})
        template["special_tokens"]["</s>"] = {"id": "</s>", "ids": [1], "tokens": ["</s>"]}

    folder = with_tokenizer(backbone.model.name_or_path, tmp_path / "appending", append)
    appending = Backbone(folder, "float32", "cpu")
    assert appending.tokenizer.encode("a")[-1] == 1
    ours, usual = (model.example(problems[0]) for model in (appending, backbone))
    assert (ours.tokens.tolist(), ours.prompt) == (usual.tokens.tolist(), usual.prompt)
    pair = asked("loglikelihood", ("One\ntwo", " three"))
    ours, usual = (ConsolidatedLM(m, online, 1).loglikelihood(pair) for m in (appending, backbone))
    assert ours == usual


def test_longrope_is_read_only_up_to_its_switch(tiny_backbone, tmp_path, caplog):
    folder = shutil.copytree(tiny_backbone, tmp_path / "longrope")
    config = json.loads((folder / "config.json").read_text())
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 64.0}
    config["rope_parameters"] |= {"rope_type": "longrope", **factors}
    config["rope_parameters"]["original_max_position_embeddings"] = 32
    (folder / "config.json").write_text(json.dumps(config))
    backbone = Backbone(folder, "float32", "cpu")
    assert backbone.max_positions == 32
    text = asked("loglikelihood", ("a line\n" * 9, "and\nmore"))
    stepwise, plain = (ConsolidatedLM(backbone, h, 1).loglikelihood(text) for h in (online, None))
    assert stepwise[0] == pytest.approx(plain[0], 1e-5)
    assert "lose their start" in caplog.text


def test_rewrites_reach_lm_evals_likelihoods(backbone, mixing_rewrite):
    pair = asked("loglikelihood", ("One\ntwo", " three"))
    assert ConsolidatedLM(backbone, mixing_rewrite, 1).loglikelihood(pair)[0][0] != pytest.approx(
        ConsolidatedLM(backbone, online, 1).loglikelihood(pair)[0][0], 1e-4
    )


def test_a_question_stays_text_and_each_reply_is_marked(backbone):
    class Parrot(ConsolidatedLM):
        def generate_until(self, requests):
            return [request.args[0] for request in requests]

    problems = [Problem(q, "49", "49", "number") for q in ("{{ 7 * 7 }}", "49", "question")]
    answered = answer(Parrot(backbone, online, 1), problems, 8)
    assert answered == [(p.prompt, p.question == "49") for p in problems]


def test_on_the_real_backbone_online_is_the_plain_model(real_backbone):
    problems = [
        Problem(
            "Tom has 3 apples and buys 4.\nHow many has he?", "3 + 4 = 7\n#### 7", "7", "number"
        ),
        Problem("List three colours, one to a line.", "Red\nGreen\nBlue", "Blue", "expression"),
    ]
    ours, theirs = both(real_backbone)
    answered = answer(ours, problems, 16)
    assert answered == answer(theirs, problems, 16)
    assert any(one.reply.strip() for one in answered)
    backbone = Backbone(real_backbone, "float32", "cpu")
    examples = [backbone.example(problem) for problem in problems]
    stepwise, plain = (score(backbone, examples, rewrite, 2).loss for rewrite in (online, None))
    torch.testing.assert_close(stepwise, plain, rtol=1e-5, atol=0)
    assert plain.max() < 5


def test_a_stop_that_is_a_special_token_ends_the_reply_as_in_lm_eval(tiny_backbone, tmp_path):
    def until(stop):
        return asked("generate_until", ("12 + 30", {"until": [stop], "max_gen_toks": 16}))

    ours, _ = both(tiny_backbone)
    (free,) = ours.generate_until(until("never"))
    stop = next(c for c in free[2:] if "!" <= c <= "~" and c not in "12 + 30" + free[:2])
    folder = shutil.copytree(tiny_backbone, tmp_path / "special")
    ours.tokenizer.add_tokens([stop], special_tokens=True)
    ours.tokenizer.save_pretrained(folder)
    replies = [model.generate_until(until(stop)) for model in both(folder)]
    assert replies == [[free.partition(stop)[0]]] * 2
