"""A method's page says what each of its scores ran with, in plain words."""

from pathlib import Path
from typing import get_args

import pytest

from consolibench.board.render.site.facts import DECLARED
from consolibench.family.registry import FAMILIES, load_family
from consolibench.records.store import RunStore


def test_each_result_has_the_settings_that_its_task_gave(made_up, bench, words):
    made_up("snapkv", (50, 50), (10, 90), (20, 30), reach=[1])
    bench("leaderboard --format html --task own.yaml")
    text = words("language-snapkv.html")
    assert "mean accuracy 40.0% ± 12.7" in text
    assert "Ran with reach=1, the settings under each score, and otherwise its defaults." in text
    assert "at 1/2 50.0% ± 12.7 window=2 at 1/8 30.0% ± 12.7 window=4" in text


def test_an_ablation_that_is_a_setting_is_called_the_method_itself(made_up, bench, words):
    made_up("gist", (50, 80), (50, 80))
    made_up("gist", (40, 20), (40, 20), trained=[False])
    bench("leaderboard --format html --task own.yaml")
    assert "points better than itself with trained=false" in words("language-gist.html")


def test_without_its_source_a_result_has_all_its_settings(invent, bench, words):
    invent("gone", [1, 0], params={"rate": 0.5})
    bench("leaderboard --format html")
    assert "Ran with rate=0.5 ." in words("vision-gone-*.html")


def test_a_page_has_no_raw_python_or_backticks(invent, bench, words):
    invent("replay", [1, 0])
    invent("noise", [1, 0])
    bench("leaderboard --format html")
    text = words("vision-noise.html").partition("Source")[0]
    assert "as much as replay adds" in text
    assert "Competes as " + DECLARED["role"][1]["control"] in text
    assert [
        word for word in ("`", "{", "needs", "role") if word in text.replace("(needs", "")
    ] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_every_value_that_a_method_may_declare_has_its_words(family):
    def values(annotation):
        inside = [value for each in get_args(annotation) for value in values(each)]
        return [True] if annotation is bool else [annotation] if type(annotation) is str else inside

    for name, field in load_family(family).declarations_type.model_fields.items():
        if name != "ablation" and not field.exclude:
            assert set() < set(values(field.annotation)) <= DECLARED[name][1].keys(), name


@pytest.mark.parametrize(
    "line", ["paper: Sleep: a study", "paper: [a, b]", "requirements: --pre", "\udcff"]
)
def test_a_card_that_cannot_be_read_is_left_out(made, mine, bench, words, line):
    RunStore(Path("results")).pack([(record, {}) for record in made([1, 0], container="image")])
    card = mine.folder / "card.yaml"
    card.write_text("authors: Ada <b>\nlicence: MIT\n")
    bench("leaderboard --format html")
    text = words("vision-mine-*.html")
    assert "Authors Ada <b>" in text
    assert "itself with rate=0.0, which has consolidation off" in text

    card.write_text(f"{card.read_text()}{line}\n", errors="surrogateescape")
    assert "is without its card" in " ".join(bench("leaderboard --format html").stderr.split())
    text = words("vision-mine-*.html")
    assert "test accuracy 50.00%" in text
    assert "Ada" not in text
