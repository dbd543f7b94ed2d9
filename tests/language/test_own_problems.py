"""A user's own problems: their splits, their fields and their references."""

import json
from pathlib import Path

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.language.answers import is_right
from consolibench.language.data.corpus import find_splits
from consolibench.language.model.backbone import Tokeniser
from consolibench.language.phases.phase_one import split_training
from consolibench.language.task import LanguageProtocol, Sizes

ROWS = [{"question": f"Twice {n}?", "answer": f"Double.\n#### {2 * n}"} for n in range(20)]


@pytest.fixture
def read(write):
    def read(rows, data="", train="own", split="test"):
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        text = f"name: own\nfamily: language\ndata: {{problems: rows.jsonl, {data}}}\n"
        task = lookup.find_task(str(write("own.yaml", text + f"params: {{train: {train}}}")))
        return find_splits(task, Workspace.locate())[split].load()

    return read


def marked(*splits):
    """Return the rows with `splits` for the first ones, and "train" for the rest."""
    return [
        row | {"split": split} for row, split in zip(ROWS, [*splits, *["train"] * 20], strict=False)
    ]


def numbers(corpus):
    return sorted(int(problem.answer) // 2 for problem in corpus)


@pytest.mark.parametrize(("splits", "tested"), [(["test", "Test", "dev"], 2), (["val"] * 3, 3)])
def test_rows_that_name_their_split_are_kept_in_it(read, caplog, splits, tested):
    rows = marked(*splits)
    assert numbers(read(rows)) == numbers(read(rows, train="gsm8k")) == [*range(tested)]
    assert numbers(read(rows, split="train")) == [*range(tested, 20)]
    assert caplog.messages == []


def test_a_test_row_is_not_trained_on_beside_a_test_file(read, write):
    write("test.jsonl", json.dumps(ROWS[1]))
    assert numbers(read(marked("test"), "test: test.jsonl", split="train")) == [*range(2, 20)]


def test_an_unknown_split_is_refused_unless_the_field_means_something_else(read, caplog):
    with pytest.raises(UsageError, match=r"Line 2 .* has the split 'holdout'"):
        read(marked("test", "holdout"))
    assert read(marked(*["algebra"] * 20)) == read(marked()) == read(ROWS)
    assert "rows.jsonl: split." in caplog.text


def test_other_fields_that_the_model_may_need_are_ignored_or_join_the_question(read, caplog):
    row = {"Context": "It rains.", "question": "Wet?", "choices": ["no", "yes"], "answer": "B"}
    (problem,) = read([row], "question: [context, question, choices]")
    assert problem.question == "It rains.\nWet?\n(A) no\n(B) yes"
    assert caplog.messages == []
    for data, field in {"": "choices", "ignore: choices": "context"}.items():
        with pytest.raises(UsageError, match=f"not be shown the field {field} .*`ignore: {field}`"):
            read([row], data)
    (problem,) = read([row], "ignore: [choices, Context]")
    assert problem.question == "Wet?"
    assert caplog.messages == []


def test_bench_data_names_the_unused_fields_every_time(read, bench):
    read([row | {"hint": "Add."} for row in ROWS])
    for _ in range(2):
        assert "hint" in bench("data own.yaml").stderr


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("3,5", "The answer is 3,5.", "5"),
        ("5 million", "#### 5 Million", "5"),
        ("x = 2, y = 3", "x=2, y=3", "x = 9, y = 3"),
        ("x = 2 or x = 3", "x=2 or x=3", "x = 3"),
        ("1 1/2", "The answer is 1 1/2.", "11/2"),
        ("1 000", "1000", "2 000"),
        ("It is 1 000.", "it is 1 000", "It is 2 000."),
        ("12,500 apples", "12500", "500"),
        ("2x = 6, x = 3", "3", "6"),
        ("16 - 3 = 13, 13 * 2 = 26", "26", "13"),
    ],
)
def test_a_reference_is_matched_whole(read, reference, right, wrong):
    (problem,) = read([{"question": "Q", "answer": reference}])
    marks = [is_right(reply, problem.answer, problem.kind) for reply in (reference, right, wrong)]
    assert marks == [True, True, False]


def test_problems_keep_the_fingerprints_that_version_0_1_0_gave_them(read):
    answers = [
        "So she has 7 apples.",
        "14 / 2 = 7",
        "$1,250.50",
        "yes",
        "Apollo 11",
        r"\boxed{x+1}",
    ]
    rows = [*ROWS, *({"instruction": "Do", "input": a, "output": a, "id": 1} for a in answers)]
    assert [read(rows, split=split).fingerprint for split in ("train", "test")] == [
        "252b4d596123aa9e",
        "90293b3f33498816",
    ]


def document(number, words=1):
    return f"<{number}>" + " text" * words


def on_documents(make, documents=20):
    """Return four rows for each document. `make` gives their fields from it and a question."""
    return [
        make(number, f"Part {part} of {number}?") | {"answer": number}
        for number in range(documents)
        for part in range(4)
    ]


def documents(problems):
    return {int(problem.answer) for problem in problems}


WITH_CONTEXT = on_documents(lambda n, q: {"context": document(n), "question": q})
BOTH = "question: [context, question]"


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda n, q: {"Passage": document(n), "question": q}, "question: [passage, question]"),
        (lambda n, q: {"text": document(n), "q": q}, "question: [text, q]"),
        (lambda n, q: {"question": f"Read this. {document(n, 40)} {q}"}, ""),
        (lambda n, q: {"instruction": q, "input": document(n, 40)}, ""),
        (lambda n, q: {"source": [n], "question": q}, "context: source"),
    ],
    ids=["usual name", "other name", "inside the question", "input", "named and not shown"],
)
def test_questions_that_share_a_context_stay_in_one_split(read, make, data):
    train, test = (read(on_documents(make), data, split=split) for split in ("train", "test"))
    assert (train.rows, test.rows) == (64, 16)
    assert not documents(train) & documents(test)


def test_a_context_of_a_given_test_is_left_out_of_training_unless_that_is_meant(read, caplog):
    rows = [row | {"split": "train" if n else "test"} for n, row in enumerate(WITH_CONTEXT)]
    assert documents(read(rows, BOTH, split="train")) == {*range(1, 20)}
    assert "3 problems have their question or context in the test too" in caplog.text
    assert read(rows, f"{BOTH}, context: false", split="train").rows == 79


def test_too_few_contexts_and_a_text_that_may_be_an_instruction_name_the_key(read):
    with pytest.raises(UsageError, match=r"leaves 4 contexts .* `context: false`"):
        read(WITH_CONTEXT[:20], BOTH, split="train")
    rows = on_documents(lambda n, q: {"instruction": document(n % 2, 40), "input": q})
    with pytest.raises(UsageError, match=r"40 of 80 questions share .* `context: false`"):
        read(rows)
    assert read(rows, "context: false").rows == 16
    assert read(rows, train="gsm8k").rows == 80


def test_one_instruction_for_all_or_a_context_for_each_changes_nothing(read):
    instructed = on_documents(lambda n, q: {"instruction": document(0, 40), "input": q})
    assert read(instructed) == read(instructed, "context: false")
    assert read(WITH_CONTEXT[::4], BOTH) == read(WITH_CONTEXT[::4], f"{BOTH}, context: false")


def test_a_test_question_in_other_case_or_spacing_is_not_trained_on(read):
    rows = [*marked("test"), ROWS[0] | {"question": "twice  0?", "split": "train"}]
    assert numbers(read(rows, split="train")) == [*range(1, 20)]


def test_a_context_is_the_same_however_its_accents_are_stored(read):
    cafes = {"test": "Caf\u00e9 Roma", "train": "Cafe\u0301\u00a0Roma"}
    rows = [row | {"context": cafes.pop(row["split"], "")} for row in marked("test")]
    assert numbers(read(rows, BOTH, split="train")) == [*range(2, 20)]


def test_a_repeated_test_problem_counts_once(read):
    assert read(ROWS * 3) == read(ROWS)


def test_a_published_training_set_loses_the_questions_of_a_users_test(read, write, monkeypatch):
    write("data/gsm8k/train.jsonl", "\n".join(map(json.dumps, ROWS)))
    monkeypatch.setenv("BENCH_DATA", str(Path("data").resolve()))
    assert numbers(read(ROWS[:3], train="gsm8k", split="train")) == [*range(3, 20)]


def test_no_context_is_in_two_parts_of_training(read, tiny_backbone):
    train, tokeniser = read(WITH_CONTEXT, BOTH, split="train"), Tokeniser(tiny_backbone)
    by_tokens = {tuple(tokeniser.example(p).tokens.tolist()): p for p in train}
    sizes = Sizes(phase_1=40, phase_2=20, validation=10, watched=10)
    parts, _ = split_training(train, tokeniser, LanguageProtocol(seeds=1, sizes=sizes))
    found = [
        [by_tokens[tuple(example.tokens.tolist())] for _, example in parts[name]]
        for name in ("validation", "unseen", "phase_2", "phase_1")
    ]
    assert list(map(len, found)) == [8, 8, 16, 32]
    assert sum(len(documents(part)) for part in found) == 16
    assert [problem for problem, _ in parts["validation"]] == found[0]
