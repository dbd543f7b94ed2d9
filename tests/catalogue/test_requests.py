import shutil

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.registry import load_family


@pytest.fixture
def run_id(ask, workspace):
    def run_id(method="refiner", seed=0, **options):
        (request,) = ask(method, seeds=seed + 1, **options)
        return load_family(request.task.family).plan(request, workspace)[seed].runs[0].id

    return run_id


def test_order_spelling_and_defaults_do_not_enter_the_id(run_id):
    one = run_id(sweep={"steps": ["2"], "lr": ["1e-3"]})
    assert one == run_id(
        sweep={"lr": [0.001], "steps": [2], "task.latent": ["32"], "noise": [".05"]}
    )
    assert run_id() == run_id(lookup.method_files("vision")["refiner"], sweep={"contraction": [0]})


def test_all_that_decides_a_result_enters_the_id(run_id, write, monkeypatch):
    text = lookup.task_files()["digits"].read_text().replace("name: digits\nf", "name: own\nf")
    ids = [
        run_id(),
        run_id(seed=1),
        run_id(protocol="standard"),
        run_id(sweep={"steps": [2]}),
        run_id(sweep={"task.latent": [16]}),
        run_id(sweep={"task.crossfit": [0.25]}),
        run_id(sweep={"task.traces": ["wake"]}),
        run_id(sweep={"task.encoder": ["vae"]}),
        run_id(task=write("t.yaml", text + "readout: {hidden: 8}")),
        run_id(task=write("t.yaml", text)),
        run_id(task=write("t.yaml", text.replace("version: 1", "version: 2"))),
        run_id(task=write("t.yaml", text.replace("crossfit: 0.5", "crossfit: 0.4"))),
        run_id(task=write("t.yaml", text.replace("epochs: 30", "epochs: 31"))),
    ]
    monkeypatch.setattr(load_family("vision"), "revision", 99)
    assert len({*ids, run_id()}) == len(ids) + 1


def test_other_data_or_another_backbone_gives_a_new_id(run_id, write, sums, tiny_backbone):
    problems = write("sums.jsonl", sums.with_suffix(".jsonl").read_text())
    backbone = shutil.copytree(tiny_backbone, problems.with_name("backbone"))
    task = write("sums.yaml", sums.read_text().replace(str(tiny_backbone), "backbone"))
    ids = [run_id(task=sums), run_id(task=task)]
    problems.write_text(problems.read_text().replace("1", "11", 1))
    ids.append(run_id(task=task))
    weights = backbone / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert ids[0] == ids[1]
    assert len({*ids, run_id(task=task)}) == 3


def test_a_change_of_code_enters_the_id_and_a_move_does_not(run_id, write_method):
    before = run_id(write_method())
    assert run_id(write_method("elsewhere/mine")) == before
    assert run_id(write_method(fit="self.x = 1")) != before


def test_a_sweep_is_a_product_and_applies_where_it_exists(ask):
    requests = ask("dropout", "refiner", sweep={"p": [0.2, 0.4], "labels": ["a", "ALL"]})
    settings = [(r.method.name, r.params.get("p"), r.declarations["labels"]) for r in requests]
    assert settings == [
        *(("dropout", p, labels) for p in (0.2, 0.4) for labels in ("A", "all")),
        ("refiner", None, "all"),
    ]


def test_typed_text_becomes_the_fields_type(ask, write_method):
    fields = "on: bool = True\ncap: int | None = 3\nsizes: tuple[int, ...] = (1,)"
    sweep = {"on": ["False"], "cap": ["none"], "sizes": ["[2, 3]"]}
    (request,) = ask(write_method(fields=fields), sweep=sweep)
    assert request.params == {"on": False, "cap": None, "sizes": [2, 3]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sweep": {"stpes": [1]}}, "did you mean steps"),
        ({"sweep": {"crossfit": [0]}}, "did you mean task.crossfit"),
        ({"sweep": {"steps": ["2.5"]}}, "steps of refiner: should be a valid integer, not '2.5'"),
        ({"sweep": {"steps": ["0"]}}, "greater than or equal to 1"),
        ({"sweep": {"lr": ["nan"]}}, "lr of refiner: should be a finite number"),
        ({"sweep": {"task.crossfit": [1]}}, "crossfit of digits: should be less than 1"),
        ({"sweep": {"steps": [1] * 400, "hidden": [1] * 400}}, "limit of 100,000 runs"),
        ({"sweep": {"task.energy": ["mean"]}}, "only with task.traces=wake"),
        ({"task": "cifar"}, "did you mean cifar10"),
        ({"protocol": "quik"}, "did you mean quick"),
        ({"seeds": 0}, "--seeds should be from 1"),
    ],
)
def test_a_mistake_names_its_cause(ask, options, message):
    with pytest.raises(UsageError, match=message):
        ask("refiner", **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [("labels = 'B'", "labels should be 'A' or 'all'"), ("ablation = 'onlin'", "mean online")],
)
def test_a_wrong_declaration_is_refused(ask, write_method, fields, message):
    with pytest.raises(UsageError, match=message):
        ask(write_method(fields=fields))


@pytest.mark.parametrize("line", ['lables = "all"', 'Labels = "all"', 'label: str = "all"'])
def test_a_misspelt_declaration_is_refused(ask, write_method, line):
    with pytest.raises(UsageError, match="did you mean labels"):
        ask(write_method(fields=line))


def test_an_attribute_that_the_method_uses_may_resemble_a_declaration(ask, write_method):
    (request,) = ask(write_method(fields="label = 3", fit="print(self.label)"))
    assert request.declarations["labels"] == "A"
