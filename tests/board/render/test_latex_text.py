# ruff: noqa: RUF001

import subprocess
from pathlib import Path

import pytest

from consolibench.board.render.latex_text import escape

GREEK = "".join(chr(code) for code in range(0x391, 0x3CF) if code != 0x3A2) + "ϵϑϕϖϱϰ"
SYMBOLS = "≤≥≠≈−×→∞∇∈√\u2126µ²₁½ℝ𝛽x̂θ̂"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ΔΩϵε", r"$\Delta$$\Omega$$\epsilon$$\varepsilon$"),
        ("β₁ ≤ -2", r"$\beta$\textsubscript{1} $\leq$ $-$2"),
        ("θ̂ é", r"$\hat{\theta}$ é"),
        ("记忆", "记忆"),
    ],
)
def test_a_character_becomes_the_command_that_prints_it(text, expected):
    assert escape(text) == expected


def test_no_greek_letter_or_common_symbol_is_left_raw():
    assert [character for character in escape(GREEK + SYMBOLS) if not character.isascii()] == []


def test_they_compile_with_no_package_and_so_do_european_names(needs):
    needs("pdflatex", "which pdflatex")
    text = escape(f"{GREEK} {SYMBOLS} Wałęsa Þórður «Đoković» „Müller“")
    Path("page.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "page.tex"]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout
