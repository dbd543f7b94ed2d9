import json
from pathlib import Path

import pytest
from pyarrow import Table, parquet

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.family.registry import load_family
from consolibench.language.documents.data import facts, xquad
from consolibench.language.documents.data.collection import load_documents
from consolibench.language.documents.data.questions import SPLITS
from consolibench.language.documents.tokenised import option_tokens, tokenise, within
from consolibench.language.task import Hub


def load(task, data_dir=None):
    task = lookup.find_task(str(task)) if isinstance(task, str | Path) else task
    return load_documents(task, Workspace.locate(data_dir=data_dir))


def documents(collection):
    return [document for split in SPLITS for document in collection.first(None, split)]


def question_of(task_of, rows, **fields):
    found = documents(load(task_of([{"context": "Mine.", **fields}, *rows])))
    (mine,) = (document for document in found if document.paragraphs == ("Mine.",))
    return mine.quizzes[0].questions[0]


def test_each_fact_is_asked_once_and_its_answer_stands_on_the_sheet():
    sheet = facts.sheet(0, 62)
    lines = sheet.paragraphs[0].splitlines()[1:]
    assert len({line.split()[3] for line in lines}) == 62
    asked = [question for quiz in sheet.quizzes for question in quiz.questions]
    stated = [
        q.prompt.splitlines()[-1].replace(" is", ":").removeprefix("The ") + f"{q.answer}."
        for q in asked
    ]
    assert (len(set(stated)), set(stated) <= set(lines)) == (58, True)
    assert all(len(set(q.options)) == 20 and q.answer in q.options for q in asked)
    assert [q.kind for q in asked] == ["verbatim"] * 29 + ["reworded"] * 29


def test_the_sheets_are_the_same_on_every_machine():
    assert load("facts").fingerprint == "d5cd7c3e176d6795"


def test_a_tokenizer_that_cannot_tell_the_options_apart_is_refused(backbone):
    with pytest.raises(UsageError, match="first token"):
        option_tokens(facts.sheet(0, 6).quizzes[0].questions[0], backbone)


def test_xquad_is_the_same_from_its_file_and_from_the_hub_and_is_cut_by_paragraph(write, backbone):
    def paragraph(name):
        asked = {"question": f"{name}?", "answers": [{"text": name, "answer_start": 0}]}
        return {"context": f"{name} is here.", "qas": [asked]}

    articles = [{"paragraphs": [paragraph(a + b) for b in "vwxyz"]} for a in "ABC"]
    path = write("data/xquad/xquad.en.json", json.dumps({"data": articles}))
    Path("hub/data").mkdir(parents=True)
    parquet.write_table(Table.from_pylist([*xquad.file_rows(path)]), "hub/data/test-0.parquet")
    task = lookup.bundled_task("xquad")
    data = task.data.model_copy(update={"hub": Hub(path=str(Path("hub").resolve()))})
    local = load(task, "data")
    assert (local.fingerprint, local.differs) == (
        load(task.model_copy(update={"data": data})).fingerprint,
        True,
    )

    cut = within(documents(local)[0], backbone, 30)
    tokens = tokenise(cut, backbone, 8)
    a = cut.paragraphs[0][0]
    assert backbone.tokenizer.decode(tokens.tokens) == f"<s>{a}v is here.\n\n{a}w is here."
    answers = [text.tokens[slice(*text.answers[0])] for text in tokens.asked]
    assert backbone.tokenizer.batch_decode(answers) == [f"{a}v", f"{a}w"]


def test_the_real_xquad_is_the_one_that_the_task_records(real_data):
    if not any(Path(folder, "xquad").exists() for folder in real_data.split(":")):
        pytest.skip("BENCH_DATA holds no xquad")
    collection = load("xquad", real_data)
    assert (collection.differs, len(documents(collection))) == (False, 48)


def test_a_file_gives_the_same_documents_however_it_is_laid_out_or_saved(task_of, rows):
    expected = load(task_of(rows))
    assert [d.split for d in documents(expected)] == ["train", "validation", "test", "test"]
    one_by_one = [
        {
            "Context ": row["context"].replace("\n", "\r\n"),
            "QUESTION": question,
            "answers": [answer],
        }
        for row in rows
        for question, answer in zip(row["questions"], row["answers"], strict=True)
    ]
    task = task_of([], "saved")
    lines = map(json.dumps, one_by_one[::-1] + one_by_one[:1])
    task.with_suffix(".jsonl").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    assert load(task).fingerprint == expected.fingerprint


def test_contexts_that_differ_only_in_spacing_are_one_document(task_of, rows):
    spaced = rows[0] | {"context": rows[0]["context"] + " ", "questions": ["a", "b"]}
    found = documents(load(task_of([*rows, spaced])))
    assert sorted(len(document.quizzes) for document in found) == [2, 2, 2, 4]


def test_rulers_answers_are_parts_and_longbenchs_are_alternatives(task_of, rows):
    fields = {"question": "Which? ", "answer_prefix": "They are", "max_new_tokens": 128}
    ruler = question_of(task_of, rows, answer=["12", "34"], task="niah_multivalue", **fields)
    assert (ruler.prompt, ruler.answer) == ("Which? \nThey are", " 12, 34")
    assert (ruler.wanted, ruler.reply_tokens) == ((("12",), ("34",)), 128)
    for alternatives in ({"answer": ["a", "b"], "task": "qa_1"}, {"answers": ["a", "b"]}):
        question = question_of(task_of, rows, **alternatives, **fields)
        assert (question.answer, question.wanted) == (" a", (("a", "b"),))


def test_accents_give_one_document_however_they_are_stored(task_of, rows):
    composed, apart = (
        load(task_of([dict.fromkeys(["context", "question", "answer"], word), *rows], name))
        for name, word in (("composed", "Zo\u00eb"), ("apart", "Zoe\u0308"))
    )
    assert composed.fingerprint == apart.fingerprint


def test_longbenchs_completion_of_code_needs_no_question(task_of, rows):
    fields = {"question": "", "answer_prefix": "Next line of code:\n", "all_classes": None}
    question = question_of(task_of, rows, answers=["x = 1"], task="lcc", **fields)
    assert (question.prompt, question.answer) == ("\nNext line of code:\n", "x = 1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [], "holds no questions"),
        (lambda rows: [{"context": row["context"]} for row in rows], "Line 1 .* has no question"),
        (lambda rows: [row | {"answers": ["1"]} for row in rows], "2 questions, and needs a list"),
        (lambda rows: [row | {"answers": ["1", " "]} for row in rows], "an empty answer"),
        (lambda rows: rows[:2], "has 2 different contexts"),
        (lambda rows: [*rows, rows[0] | {"split": "train"}], "line 1 .* in several splits"),
        (lambda rows: [*rows[1:], rows[0] | {"split": "train"}], "the split validation"),
        (lambda rows: [*rows, rows[0] | {"context": "a" * 2000}], "line 5 .* 2,001 tokens.* 2,048"),
    ],
)
def test_bench_data_refuses_a_file_and_names_the_cause(task_of, rows, workspace, change, message):
    task = lookup.find_task(str(task_of(change(rows))))
    with pytest.raises(UsageError, match=message):
        load_family("language").prepare_data(task, workspace)


def test_bench_data_describes_the_documents(bench, notes):
    assert "2 documents with 4 questions" in bench("data", notes).stdout
