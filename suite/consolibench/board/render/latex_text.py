"""Escapes text for a LaTeX document that loads no package.

pdfLaTeX stops at a character that it does not know, and XeLaTeX drops one that its font lacks.
Both can set Greek letters and mathematical symbols in math mode.
"""

# ruff: noqa: RUF001

import re
import unicodedata

# The Latin letters and quotes that the default font lacks, each followed by its command in T1.
_IN_T1 = """
    Ð DH ð dh Þ TH þ th Đ DJ đ dj Ŋ NG ŋ ng « guillemotleft » guillemotright ‹ guilsinglleft
    › guilsinglright ‚ quotesinglbase „ quotedblbase
"""
_NAMED = re.compile(r"(\S) (\w+)")
_OGONEK = "\u0328"  # an accent that the default font lacks too, as in ą
_SPECIAL = {
    **{symbol: rf"\UseTextSymbol{{T1}}{{\{name}}}" for symbol, name in _NAMED.findall(_IN_T1)},
    **{accent: accent for accent in "¨¯´"},  # LaTeX knows these, but not their decompositions
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # or \\ takes them as options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "\u2044": "/",  # the slash that a fraction decomposes into
}
# The characters that math mode has a command for, each followed by the command's name.
_COMMANDS = """
    α alpha β beta γ gamma δ delta ϵ epsilon ε varepsilon ζ zeta η eta θ theta ϑ vartheta ι iota
    κ kappa λ lambda μ mu ν nu ξ xi π pi ϖ varpi ρ rho ϱ varrho σ sigma ς varsigma τ tau υ upsilon
    ϕ phi φ varphi χ chi ψ psi ω omega
    Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega
    ± pm ∓ mp × times ÷ div · cdot ⋅ cdot ∘ circ ∗ ast ⋆ star ★ star ⊕ oplus ⊖ ominus ⊗ otimes
    ⊙ odot ∧ wedge ∨ vee ∩ cap ∪ cup ∖ setminus ¬ neg
    ≈ approx ≠ neq ≤ leq ≥ geq ≪ ll ≫ gg ≡ equiv ∼ sim ≃ simeq ≅ cong ∝ propto ≺ prec ≻ succ
    ∈ in ∉ notin ∋ ni ⊂ subset ⊃ supset ⊆ subseteq ⊇ supseteq ⊥ perp ⊤ top ∥ parallel ∣ mid
    → rightarrow ← leftarrow ↔ leftrightarrow ↑ uparrow ↓ downarrow ↦ mapsto ↗ nearrow ↘ searrow
    ⇒ Rightarrow ⇐ Leftarrow ⇔ Leftrightarrow
    ∞ infty ∂ partial ∇ nabla ∆ Delta ∑ sum ∏ prod ∫ int √ surd ✓ surd ∀ forall ∃ exists ∅ emptyset
    ℓ ell ℏ hbar ℵ aleph ⟨ langle ⟩ rangle ⌊ lfloor ⌋ rfloor ⌈ lceil ⌉ rceil ⋯ cdots
"""
# Greek letters that look like Latin ones have no command.
_AS_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_MATH = {
    **{character: f"\\{name}" for character, name in _NAMED.findall(_COMMANDS)},
    **{greek: rf"\mathrm{{{latin}}}" for greek, latin in _AS_LATIN.items()},
    "−": "-",
    "′": "'",
}
_MATH_ACCENTS = {
    "\u0300": "grave",
    "\u0301": "acute",
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
}
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
# Unicode's tags for the characters that are others in a special style, such as ½ and bold maths.
_STYLED = ("<font>", "<compat>", "<fraction>", "<noBreak>")


def escape(text: str) -> str:
    """Return LaTeX that prints the text. Scripts other than Latin and Greek stay as they are."""
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", "".join(map(_character, characters(text))))


def characters(text: str) -> list[str]:
    """Split a text into characters, each with the combining accents that follow it."""
    return re.findall(r".[\u0300-\u036f]*", unicodedata.normalize("NFC", text), re.DOTALL)


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character in _MATH:
        return f"${_MATH[character]}$"
    base, *accents = list(unicodedata.normalize("NFD", character))
    if accents == [_OGONEK]:
        return rf"\UseTextAccent{{T1}}{{\k}}{{{escape(base)}}}"
    # A Latin letter has an accent in text if Unicode has one character for the two: é, but not x̂.
    is_math = base in _MATH or (base.isascii() and base.isalpha() and len(character) > 1)
    if is_math and all(accent in _MATH_ACCENTS for accent in accents):
        formula = _MATH.get(base, base)
        for accent in accents:
            formula = rf"\{_MATH_ACCENTS[accent]}{{{formula}}}"
        return f"${formula}$"
    tag, *codes = unicodedata.decomposition(character[0]).split() or [""]
    if tag not in (*_SCRIPTS, *_STYLED):
        return character
    plain = escape("".join(chr(int(code, 16)) for code in codes) + character[1:])
    return rf"\{_SCRIPTS[tag]}{{{plain}}}" if tag in _SCRIPTS else plain
