from types import SimpleNamespace

from consolibench.family.budget import Budget, format_bytes
from consolibench.family.columns import Column, Ranking
from consolibench.family.curves import against_budget, against_measured, draw_curves
from consolibench.family.figures import DrawnEntry

BUDGET = Budget("budget", format_bytes, "memory", lambda declarations: False)


def ranking(record):
    return Ranking(Column("test_accuracy"), None)


def entry(name, budget, seconds, keeps, role="entry"):
    fields = {"task": "task", "task_params": {"budget": budget}, "protocol": "standard"}
    fields |= {"metrics": {"test_accuracy": budget / 32768, "seconds": seconds}, "diagnostics": {}}
    fields |= {"declarations": {"role": role, "keeps": keeps}, "batch_dependent": False}
    records = tuple(SimpleNamespace(seed=seed, **fields) for seed in range(5))
    return DrawnEntry(name, {}, records, ())


TABLES = [
    [entry("a", 16384, 0.5, "means"), entry("b", 16384, 4.0, "examples", "control")],
    [entry("a", 2048, 1.5, "means"), entry("c", 2048, 2.0, "means")],
]


def lines(drawing):
    return {line.get_label(): line for line in drawing.figure.axes[0].lines}


def test_a_line_joins_the_budgets_and_a_declaration_decides_its_marker():
    drawing = draw_curves(against_budget(TABLES, BUDGET, ranking), marker_by="keeps")
    a, b, c = (lines(drawing)[label] for label in ("a", "b (control)", "c"))
    assert a.get_xydata().tolist() == [[2048, 6.25], [16384, 50]]
    assert a.get_marker() == c.get_marker() != b.get_marker()
    ticks = drawing.figure.axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["2 KiB", "16 KiB"]
    texts = [text.get_text() for text in drawing.figure.legends[0].get_texts()]
    assert texts[-2:] == ["keeps: examples", "keeps: means"]


def test_a_score_is_drawn_against_what_was_measured():
    drawing = draw_curves(against_measured(TABLES, "seconds", "time", BUDGET, ranking))
    assert lines(drawing)["a"].get_xydata().tolist() == [[0.5, 50], [1.5, 6.25]]
    assert [row["seconds"] for row in drawing.rows] == [0.5, 1.5, 4, 2]
    assert draw_curves(against_measured(TABLES, "absent", "time", BUDGET, ranking)) is None
