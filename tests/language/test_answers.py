import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import Workspace
from consolibench.language.answers import algebra, as_number, is_right
from consolibench.language.data.corpus import find_splits

ANSWERS = {
    "number": "18",
    "integer": "3",
    "float": "0.5",
    "integers": "[1, 2]",
    "floats": "[0.5]",
    "boolean": "True",
    "letters": "AD",
    "expression": r"\sqrt{2}",
}


@pytest.mark.parametrize(
    ("kind", "answer", "right", "wrong"),
    [
        (
            "number",
            "29",
            ["$29.00", "29.", "29", r"\$29", "#### 29 eggs in 2 boxes"],
            ["290", "2.9"],
        ),
        ("number", "1250", ["1,250", "1250", "It costs $1,250."], ["1,25", "1, 250"]),
        ("number", "-3", ["-3", "−3", "It falls by -$3", "x=-3"], ["3", "16-3"]),
        (
            "number",
            "18",
            ["It is 18, I think", "#### 18\n#### 4", "答案是18。"],
            ["I think, yes", ""],
        ),
        ("number", "0.5", ["1/2", ".5", r"\boxed{\frac{1}{2}}", "5e-1"], ["1/0", "0.51"]),
        (
            "number",
            "1250",
            [r"\boxed{1{,}250}", r"\boxed{1,\!250}", r"\boxed{1.25 \times 10^{3}}"],
            [r"\boxed{1250\pi}", r"\boxed{\sqrt{1250}}", r"#### 1250^{2}", r"\boxed{(1250, 1)}"],
        ),
        (
            "number",
            "18",
            ["The answer is 9 * 2 = 18.", "Answer: 3 boxes of 6.\nSo 18", "#### Step 1\nWe get 18"],
            ["The answer is 9, since x = 18", "The answer is 9. It is half of 18"],
        ),
        ("letters", "A", ["A is correct", "The answer is A because (B) is false"], ["A man"]),
        ("expression", r"4:30\text{ p.m.}", ["#### 4:30 pm"], [r"\boxed{4:30 \text{ a.m.}}"]),
        ("expression", r"\pi", [r"The answer is $\pi$. I hope so.", r"Answer: **\pi**"], ["pie"]),
        ("number", "0.0000020107", ["2.0107e-06"], ["0"]),
        ("number", "3244047.0999999996", ["3,244,047.1"], ["3244047"]),
        ("integer", "11", ["11.2", "The answer is 11, from 4 and 7"], ["12", "1e999"]),
        ("float", "2.5", ["2.41", "2.59"], ["2.39", "-2.5"]),
        (
            "integers",
            "[1, 250]",
            ["[1,250]", "So we get [250, 1].", "1, 250"],
            ["[1]", "[1, 250, 3]"],
        ),
        ("floats", "[0.33, -2]", ["[1/3, -2.05]"], ["[0.33, 2]"]),
        (
            "boolean",
            "False",
            ["False", "no.", "The answer is false, not true"],
            ["True", "Nothing"],
        ),
        (
            "letters",
            "B",
            ["B", "(b)", "b", "A man would pick B.", "答案是（B）"],
            ["A", "BD", "Bad"],
        ),
        ("letters", "AD", ["AD", "D A", "A and D", "(A), (D)", "选A、D"], ["A", "D", "ABD"]),
        (
            "expression",
            r"\frac{\sqrt{3}}{2}",
            [r"So $\boxed{\dfrac{\sqrt3}{2}}$.", r"\boxed{1} no, \boxed{ \frac{\sqrt{3}}{2} }"],
            [r"\boxed{\frac{\sqrt{3}}{3}}", r"\boxed{\frac{\sqrt{3}}{2}"],
        ),
        ("expression", r"\frac12", [r"\boxed{0.5}", r"\boxed{1/2}"], [r"\boxed{12}"]),
        (
            "expression",
            "90\\text{ square\nunits}",
            [r"\boxed{90}", "It is 90."],
            [r"\boxed{90\pi}"],
        ),
        ("expression", r"\left(3,\!000, 45^\circ\right)", [r"\boxed{(3,000,45)}"], [r"\boxed{45}"]),
        ("expression", r"\text{(C)}", [r"\boxed{C}"], [r"\boxed{D}"]),
        ("expression", r"\{1,2\}", [r"\boxed{\{1, 2\}}"], [r"\boxed{\{1\}}"]),
        ("expression", "Paris", ["Let me see.\nparis.", "The answer is Paris."], ["Rome"]),
        ("expression", "Paris", [r"\boxed{\text{paris}}"], [r"\boxed{Pairs}"]),
        ("expression", "1 + 2t", [r"\boxed{2t + 1}"], [r"\boxed{3}", r"\boxed{1 + 2c}"]),
        ("expression", r"\gamma + 1", [r"\boxed{1 + \gamma}"], [r"\boxed{1}"]),
        ("expression", r"25\%", [r"\boxed{25}", r"\boxed{0.25}"], [r"\boxed{0.25\%}"]),
        ("expression", r"33\frac13\%", [r"\boxed{\frac{100}{3}\%}"], [r"\boxed{11\%}"]),
        ("expression", "9007199254740993", [r"\boxed{2^{53} + 1}"], ["#### 9007199254740992"]),
        ("expression", "0.0000001", [r"\boxed{1 \times 10^{-7}}"], [r"\boxed{0.0000002}"]),
        ("expression", "1, -2", [r"\boxed{-2, 1}", "The answer is $-2$ and $1$."], [r"\boxed{1}"]),
        ("expression", "(1, 2)", [r"\boxed{(1.0, \frac42)}"], [r"\boxed{(2, 1)}"]),
        ("expression", "1 < x < 2", [r"\boxed{(1, 2)}"], [r"\boxed{[1, 2]}"]),
        ("expression", r"\frac72", ["#### 3 1/2", r"\boxed{3\frac12}"], ["#### 31/2"]),
        (
            "expression",
            r"9\pi \text{ cm}^2",
            ["It is 9π square units.", r"So $A = 9\pi$ is it.", "The answer is\n\\[\n9\\pi\n\\]"],
            ["It is 9.", r"\boxed{9 \text{ cm}^2}"],
        ),
        (
            "number",
            "9",
            [r"So $3^2 = 9$ is $x$.", "It is 9 cm^2.", "$4 and $5 make $9", r"\boxed{\sqrt{81}}"],
            [r"It is 9\pi.", "It is 9π.", r"It is \(2^9\).", r"The answer is $9\sqrt{2}$, not 9"],
        ),
        ("number", "3.5", ["It takes 3 1/2 hours.", "#### 3 1/2"], ["#### 31/2", "#### -3 1/2"]),
        ("number", "12500", [r"It is 12,\!500.", r"The answer is \(12\,500\)."], ["12, 500"]),
        ("number", "18", ["Answer: 18 eggs\nThat is 9 times 2.", "<think>It is 18</think>"], []),
        ("float", "1.57", [r"\boxed{\frac{\pi}{2}}"], [r"\boxed{\pi}", r"\boxed{1.57x}"]),
        ("floats", "[1.41, 2]", [r"\boxed{\left[2, \sqrt{2}\right]}"], [r"\boxed{[2, \sqrt{3}]}"]),
        (
            "letters",
            "B",
            [" B\nOption A is wrong.", "Answer: (B) Cats do.\n(A) is wrong."],
            ["<think>B</think>\nA", "Answer: A\nOption B is wrong."],
        ),
        ("text", "1 000", ["1000", "The answer is 1 000."], ["10 00"]),
    ],
)
def test_equal_answers_match_and_others_do_not(kind, answer, right, wrong):
    assert [reply for reply in right if not is_right(reply, answer, kind)] == []
    assert [reply for reply in wrong if is_right(reply, answer, kind)] == []


@given(st.lists(st.sampled_from([*"{}[](),./-e$ \n0", r"\boxed", r"\frac", "####", "answer is"])))
def test_a_reply_without_the_answer_is_wrong_and_no_crash(pieces):
    assert not any(is_right("".join(pieces), answer, kind) for kind, answer in ANSWERS.items())


@pytest.mark.parametrize(
    ("reply", "kinds", "right", "wrong"),
    [
        (r"\boxed{3 1/2}", ["number", "expression"], "3.5", "15.5"),
        ("<think>Perhaps \\boxed{14}. No.</think>\nThe answer is 16.", ["number"], "16", "14"),
        ("Answer: B\nOption A is wrong.", ["letters"], "B", "A"),
        ("The total is $12{,}500$.", ["number", "expression"], "12500", "500"),
        (r"So the area is $9\pi$.", ["expression"], r"9\pi", "9"),
        (r"So the area is $9\pi$.", ["number"], None, "9"),
        *(
            (
                start + r"The final answer is $\frac{1}{3}$. I hope it is correct.",
                ["number", "expression"],
                r"\frac{1}{3}",
                "3",
            )
            for start in ("", "Final Answer: ")
        ),
        (r"\boxed{5\sqrt{2}/4}", ["expression"], r"\frac{5\sqrt{2}}{4}", r"\frac{5\sqrt{2}}{2}"),
        (r"\boxed{[0, 4]}", ["expression"], r"x \in [0,4]", r"x \in (0,4]"),
    ],
)
def test_a_reply_is_read_as_a_person_would_read_it(reply, kinds, right, wrong):
    for kind in kinds:
        assert right is None or is_right(reply, right, kind)
        assert not is_right(reply, wrong, kind)


@pytest.mark.parametrize(
    ("reply", "kind", "right", "wrong"),
    [
        ("We need \\boxed{x > 0}.\nThe answer is C.", "letters", "C", "A"),
        ("We need \\boxed{A > 0}.\nThe answer is C.", "letters", "C", "A"),
        ("We need \\boxed{x > 0}.\nThe answer is C.", "expression", "C", "A"),
        (r"We need \boxed{x > 0}. The answer is 7.", "number", "7", "0"),
        (r"We need \boxed{x > 0}. The answer is Paris.", "expression", "Paris", "Rome"),
        (r"We need \boxed{x > 0}. The answer is yes.", "boolean", "True", "False"),
        (r"The answer is C, since \boxed{x > 0}.", "letters", "C", "A"),
        (r"Half is \boxed{3}. The answer is 6.", "number", "6", "3"),
        (r"So \boxed{12}. The answer is (C).", "number", "12", "3"),
        ("So \\boxed{5}.\n\nWhat is twice that?\nAnswer: 10", "number", "5", "10"),
        (r"So \boxed{C}. The answer is 12.", "letters", "C", "A"),
        (r"So \boxed{5}. The answer is correct in 2 ways.", "number", "5", "2"),
        (r"So \boxed{\sqrt{2}}. The answer is 1.41.", "expression", r"\sqrt{2}", "1.41"),
    ],
)
def test_of_several_marked_answers_the_last_of_the_right_kind_counts(reply, kind, right, wrong):
    assert is_right(reply, right, kind)
    assert not is_right(reply, wrong, kind)


@pytest.mark.parametrize("kind", ["number", "integer", "float", "expression"])
def test_a_marked_formula_is_not_its_first_number(kind):
    formulas = [
        *("4 - sqrt(2)", r"4 - \sqrt{2}", "4 - sqrt 2", "4 sqrt(2)", "sqrt(4)", "4 pi", "4 + x"),
        *("4 * 3", "4 x 3", "4**2", "4(1 + 2)", "4 plus 2", "4 + 2 apples", "4-5 hours"),
    ]
    assert [text for text in formulas if is_right(f"The answer is {text}.", "4", kind)] == []


def test_a_marked_formula_is_worked_out_and_words_after_a_number_are_not():
    assert is_right("The answer is 4 - sqrt(2).", r"4-\sqrt{2}", "expression")
    assert is_right(r"\boxed{4-\sqrt{2}}", "4 - sqrt(2)", "expression")
    fours = ["2 + 2", "sqrt(16)", "4 - the number of eggs", "4 - a dozen less", "$4/h", "4 (2 * 2)"]
    assert [text for text in fours if not is_right(f"#### {text}", "4", "number")] == []


@pytest.mark.parametrize("kind", ["number", "expression"])
def test_repeating_the_question_earns_nothing(kind):
    assert not is_right("Evaluate $2^{10}$.", "1024", kind)
    assert is_right("The answer is $2^{10}$.", "1024", kind)


def algebra_works():
    return is_right(r"\boxed{1 + x}", "x + 1", "expression")


def test_threads_get_their_own_grades_and_the_callers_alarm_is_left_alone():
    def grade(n):
        return is_right(rf"\boxed{{{n} + x}}", f"x + {n - n % 2}", "expression")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(grade, range(12))) == [True, False] * 6
    signal.alarm(1000)
    works = algebra_works()
    assert signal.alarm(0) > 0
    assert works


@pytest.mark.slow
def test_a_formula_that_never_ends_is_wrong_and_grading_goes_on(monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(algebra, "CPU_SECONDS", 0.5)
        assert not is_right(r"\boxed{9^{9^{9^9}}}", "1", "expression")
    assert "counts as wrong" in caplog.text
    assert algebra_works()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the memory")
def test_the_memory_of_algebra_is_limited():
    assert algebra_works()
    limit, _ = psutil.Process(algebra._client._process.pid).rlimit(psutil.RLIMIT_AS)
    assert limit == algebra.MEMORY_BYTES


def test_a_formula_over_the_limit_of_length_is_wrong():
    assert is_right(r"\boxed{1 +" + " " * 990 + "x}", "x + 1", "expression")
    assert not is_right(r"\boxed{1 +" + " " * 1000 + "x}", "x + 1", "expression")


@pytest.mark.slow
def test_a_fork_leaves_its_parents_process_alone():
    script = r"""
import os
from consolibench.language.answers import algebra
assert algebra.value("2^3") == 8
first = algebra._client._process.pid
if os.fork() == 0:
    os._exit(algebra.value("2^4") != 16 or algebra._client._process.pid == first)
assert os.wait()[1] == 0
assert algebra.value("2^5") == 32 and algebra._client._process.pid == first
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_broken_math_verify_names_the_fix(monkeypatch, write):
    broken = write("broken/math_verify.py", "raise ImportError('Unsupported ANTLR')")
    monkeypatch.setenv("PYTHONPATH", os.fspath(broken.parent))
    monkeypatch.setattr(algebra, "_client", algebra._Client())
    with pytest.raises(UsageError, match=r"Unsupported ANTLR.*pip install"):
        algebra_works()


def test_the_family_and_plain_answers_need_no_algebra():
    script = r"""
import sys, psutil
import consolibench.language.family, consolibench.language.plan
from consolibench.language.answers import is_right
assert is_right("#### 1,250", "1250", "number") and not is_right("Rome", "Paris", "expression")
assert not {"math_verify", "sympy"} & sys.modules.keys() and not psutil.Process().children()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "name", ["gsm8k", "math", "svamp", "gsm-hard", "theoremqa", "logiqa", "gaokao-mathqa"]
)
def test_every_real_reference_is_right_as_its_own_reply(name, real_data):
    split = find_splits(lookup.bundled_task(name), Workspace.locate(data_dir=real_data))["test"]
    if "hub" in split.source.place:
        pytest.skip(f"BENCH_DATA holds no copy of {name}")
    problems = list(split.load())
    forms = ["%s", "#### %s", r"\boxed{%s}", "The answer is $%s$."]
    refused = [
        reply
        for problem in problems
        for reply in (problem.solution, *(form % problem.answer for form in forms))
        if not is_right(reply, problem.answer, problem.kind)
    ]
    assert refused == []
    # Equal text never reaches math-verify, so ask it directly too.
    formulas = {p.answer for p in problems if p.kind == "expression"}
    formulas = sorted(formula for formula in formulas if as_number(formula) is None)
    sample = random.Random(0).sample(formulas, min(100, len(formulas)))
    assert [formula for formula in sample if not algebra.are_equal(formula, formula)] == []
