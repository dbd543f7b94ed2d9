import shutil

from consolibench.board.missing import MissingRuns
from consolibench.board.run_summary import summarise_run


def test_a_summary_adds_a_published_ablation_and_lists_what_is_missing(invent, workspace):
    invent("online", [1, 0], [0, 0], params={"labels": "all"})
    invent("vib", [1, 0], [0, 0])
    shutil.move(workspace.out, "results")
    (table,) = summarise_run(invent("refiner", [1, 1], [1, 0]), workspace)
    assert [(r.label, r.remark) for r in table.rows] == [
        ("refiner", ""),
        ("online labels=all", "ablation"),
    ]
    wanted = MissingRuns("To run the control", "online-tuned,linear", {"labels": ["all"]})
    assert table.missing == [wanted]


def test_after_a_sweep_only_the_setting_that_validation_chose_shows_its_test(invent, workspace):
    invent("dropout", [0, 0], val=0.9, params={"p": 0.3})  # by an earlier command
    sweep = [*invent("dropout", [1, 1], params={"p": 0.2}), *invent("dropout", [1, 0], val=0.6)]

    def rows(**options):
        (table,) = summarise_run(sweep, workspace, **options)
        return {row.first.params["p"]: (row.chosen, row.test_hidden) for row in table.rows}

    assert rows() == {0.2: (False, True), 0.5: (False, True), 0.3: (True, False)}
    assert rows(show_test=True) == {0.2: (False, False), 0.5: (False, False), 0.3: (True, False)}
