"""What a family's summary asks for. The records are made up."""

from consolibench.board.leaderboard import build_leaderboard
from consolibench.catalogue import lookup
from consolibench.records.store import RunStore


def on(task):
    return {"task": task, "task_version": lookup.bundled_task(task).version}


def test_a_task_that_the_present_code_declined_is_not_asked_for(invent, workspace):
    def decline(task, code):
        (record,) = invent("mine", [1, 0], provenance={"method_source": code}, **on(task))
        declined = record.model_copy(update={"status": "declined", "metrics": {}, "items": {}})
        RunStore(workspace.out).save(declined, {}, replace=True)

    for task in ("cifar10", "fashion-mnist"):
        invent("online", [1, 0], **on(task))
    decline("fashion-mnist", code="earlier")
    decline("cifar10", code="present")
    invent("mine", [1, 0], provenance={"method_source": "present"})
    summary = build_leaderboard(["vision"], "standard", workspace).tables[0]
    assert [missing.tasks for missing in summary.missing] == [["fashion-mnist"]]
