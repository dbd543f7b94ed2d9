import io
import json
import tarfile
from itertools import pairwise
from pathlib import Path

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.language.answers import is_right
from consolibench.language.data.corpus import find_splits
from consolibench.language.data.formats import FORMATS, Problem
from consolibench.language.task import Hub

TASKS = ["gsm8k", "math", "svamp", "gsm-hard", "theoremqa", "logiqa", "gaokao-mathqa"]
ROWS = [{"question": f"Twice {n}?", "answer": f"Double.\n#### {2 * n}"} for n in range(20)]
LINES = [json.dumps(row) for row in ROWS]


def load(task, split="test", data_dir=None):
    workspace = Workspace.locate(data_dir=data_dir)
    return find_splits(task, workspace)[split].load()


@pytest.fixture
def own(write):
    def own(content, data="", train="own"):
        Path("rows.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        text = f"name: own\nfamily: language\ndata: {{problems: rows.jsonl, {data}}}\n"
        return lookup.find_task(str(write("own.yaml", text + f"params: {{train: {train}}}")))

    return own


@pytest.mark.parametrize("name", TASKS)
def test_the_real_references_are_all_right_and_their_neighbours_are_not(name, real_data):
    task = lookup.bundled_task(name)
    if "hub" in find_splits(task, Workspace.locate(data_dir=real_data))["test"].source.place:
        pytest.skip(f"BENCH_DATA holds no copy of {name}")
    corpus = load(task, data_dir=real_data)
    assert (corpus.rows, corpus.differs) == (task.data.rows, False)
    problems = list(corpus)
    assert [p.question for p in problems if not is_right(p.solution, p.answer, p.kind)] == []
    pairs = [(p, q) for p, q in pairwise(problems) if p.answer != q.answer]
    assert sum(is_right(q.solution, p.answer, p.kind) for p, q in pairs) < 0.02 * len(pairs)


def test_a_count_of_rows_alone_tells_a_short_copy(write, tmp_path):
    write("sums/test.jsonl", "\n".join(LINES))
    text = "name: t\nfamily: language\ndata: {name: sums, format: gsm8k, files: [sums/test.jsonl]"
    for rows, differs in ((20, False), (21, True)):
        task = lookup.find_task(str(write("t.yaml", f"{text}, rows: {rows}}}")))
        assert load(task, data_dir=tmp_path).differs == differs


@pytest.mark.parametrize(
    ("name", "published", "on_the_hub", "expected"),
    [
        (
            "svamp",
            {"Body": "A. ", "Question": "B?", "Answer": "50.0"},
            {"Answer": "50"},
            Problem("A. B?", "50", "50", "number"),
        ),
        (
            "gsm-hard",
            {"input": "A?", "target": "2.5e-06"},
            {"target": 2.5e-6},
            Problem("A?", "0.0000025", "0.0000025", "number"),
        ),
        (
            "theoremqa",
            {
                "Question": "A?",
                "Answer": ["1.0", "2.5"],
                "Answer_type": "list of float",
                "Picture": "NONE",
            },
            {"Answer": "[1.0, 2.5]", "Picture": None},
            Problem("A?", "[1, 2.5]", "[1, 2.5]", "floats"),
        ),
        ("theoremqa", {"Picture": "plot.png"}, {"Picture": object()}, None),
        (
            "agieval",
            {"passage": None, "question": "几？", "options": ["(A)一", "(B)二"], "label": "B A"},
            {
                "query": "问题：几？ 选项：(A)一 (B)二\n答案：",
                "choices": ["(A)一", "(B)二"],
                "gold": [0, 1],
            },
            Problem("几？\n(A)一\n(B)二", "AB", "AB", "letters"),
        ),
        (
            "openmath",
            {"problem": "A?", "generated_solution": r"\boxed{x}", "expected_answer": "x"},
            {},
            Problem("A?", r"\boxed{x}", "x", "expression"),
        ),
    ],
)
def test_a_published_row_and_the_hubs_give_one_problem(name, published, on_the_hub, expected):
    assert FORMATS[name](published) == FORMATS[name](published | on_the_hub) == expected


def test_math_is_the_same_archived_unpacked_and_on_the_hub(write, tmp_path):
    row = json.dumps({"problem": "Half?", "solution": r"It is $\boxed{\frac{1}{2}}$."})
    write("unpacked/math/MATH/test/algebra/1.json", row)
    write("hub/test.jsonl", row)
    (tmp_path / "packed/math").mkdir(parents=True)
    with tarfile.open("packed/math/MATH.tar.gz", "w:gz") as archive:
        for name in ("MATH/test/algebra/1.json", "MATH/train/algebra/2.json"):
            member = tarfile.TarInfo(name)
            member.size = len(row)
            archive.addfile(member, io.BytesIO(row.encode()))
    task = lookup.bundled_task("math")
    data = task.data.model_copy(update={"hub": Hub(path=str(tmp_path / "hub"))})
    task = task.model_copy(update={"data": data})
    (corpus,) = {load(task, data_dir=folder) for folder in ("packed", "unpacked", None)}
    assert [problem.answer for problem in corpus] == [r"\frac{1}{2}"]
    assert corpus.differs


def test_a_dead_link_and_a_wrong_file_name_the_fix(write):
    task = lookup.bundled_task("svamp")
    folder = write("data/readme", "").parent
    with pytest.raises(UsageError, match=f"put svamp/SVAMP.json in {folder}"):
        load(task, data_dir=folder)
    write("data/svamp/SVAMP.json", LINES[0])
    with pytest.raises(UsageError, match="does not hold svamp as published"):
        load(task, data_dir=folder)


def test_logiqas_licence_is_shown(bench):
    assert "CC BY-NC-SA 4.0, for non-commercial" in " ".join(bench("show logiqa").stdout.split())


def test_a_task_shows_what_it_sets_apart_from_what_it_sweeps(bench):
    assert "sets lora: lr=1e-2" in " ".join(bench("show chains").stdout.split())
    assert "sweeps task: keep=0.5,0.25" in " ".join(bench("show gsm8k-budget").stdout.split())


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + "\r\n\r\n".join(reversed(LINES)) + "\r\n",
        json.dumps(ROWS, indent=2),
        "\n".join(LINES)
        .replace('"question"', '"id": [1], "Prompt "')
        .replace('"answer"', '"OUTPUT"'),
    ],
    ids=["bom", "list", "names"],
)
def test_a_file_as_people_save_it_gives_the_same_splits(own, content):
    def splits(task):
        return [load(task, split) for split in ("train", "test")]

    train, test = splits(own("\n".join(LINES)))
    assert splits(own(content)) == [train, test]
    assert (train.rows, test.rows) == (16, 4)
    assert not {*train} & {*test}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ('"answer": 1250.50', ("1250.50", "1250.50", "number")),
        (r'"answer": "Add.\nSo she has 7 apples."', ("Add.\nSo she has 7 apples.", "7", "number")),
        ('"solution": "14 / 2 = 7"', ("14 / 2 = 7", "7", "number")),
        ('"answer": "Apollo 11"', ("Apollo 11", "Apollo 11", "expression")),
        ('"solution": "Big.", "answer": "1e999"', ("Big.\n#### 1e999", "1e999", "expression")),
        ('"answer": 0', ("0", "0", "number")),
        ('"answer": false', ("False", "False", "boolean")),
        ('"answer": "Paris"', ("Paris", "Paris", "expression")),
        ('"solution": "Think.", "answer": "7"', ("Think.\n#### 7", "7", "number")),
        (r'"solution": "So \\boxed{x+1}."', (r"So \boxed{x+1}.", "x+1", "expression")),
    ],
)
def test_a_users_answer_is_compared_by_its_kind(own, fields, expected):
    (problem,) = load(own(f'{{"question": "Q", {fields}}}', train="gsm8k"))
    assert problem[1:4] == expected
    assert is_right(*problem[1:4])


@pytest.mark.parametrize(
    ("content", "data", "cause"),
    [
        ("", "", "holds no problems"),
        ("question,answer\nA,1", "", "Line 1 .* is not a JSON object"),
        (f"{LINES[0]}\n\n{LINES[1][:-9]}", "", "Line 3 .* is not JSON"),
        (f'{LINES[0]}\n{{"question": "Q", "answer": null}}', "", "Line 2 .* has no answer"),
        ('{"question": "Q", "input": "I", "answer": 1}', "", "both question and input"),
        ('{"question": "Q", "answer": [1]}', "", "neither text nor a number"),
        ('{"question": "Q", "answer": NaN}', "", "neither text nor a number"),
        (r'{"question": "\ud83d", "answer": 1}', "", "surrogate"),
        ('{"a": ' * 200_000, "", "nests too deeply"),
        (LINES[0].encode("utf-16"), "", "save it as UTF-8"),
        ('{"question": "Q", "solution": "#### 8", "answer": 7}', "", "solution comes to 8"),
        (LINES[0], "solution: working", "has no field working"),
        ("\n".join(LINES[:5]), "", "leaves 4 questions to train on"),
    ],
    ids=range(13),
)
def test_a_faulty_file_names_the_line_and_the_cause(own, content, data, cause):
    with pytest.raises(UsageError, match=cause):
        load(own(content, data), "train")


def test_an_instruction_stays_with_its_input(own):
    (problem,) = load(own('{"instruction": "Halve", "input": 4, "output": 2}', train="gsm8k"))
    assert problem.question == "Halve\n4"


def test_a_question_of_the_test_is_not_trained_on(own, write, caplog):
    write("test.jsonl", "\n".join(LINES[:3]))
    assert load(own("\n".join(LINES), "test: test.jsonl"), "train").rows == 17
    assert "3 problems" in caplog.text
