import dataclasses
import importlib
import shutil
from pathlib import Path

import pytest

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.family.registry import FAMILIES

BASELINES = [(name, family) for family in FAMILIES for name in lookup.method_files(family)]


def read(path):
    return lookup.read_method_file(str(path))


@pytest.mark.parametrize(("name", "family"), BASELINES)
def test_what_is_read_equals_what_python_builds(name, family):
    spec = lookup.bundled_method(name, family)
    module = importlib.import_module(f"consolibench.baselines.{family}.{Path(spec.path).stem}")
    built = dataclasses.asdict(getattr(module, spec.code.class_name)())
    assert spec.defaults == {k: list(v) if isinstance(v, tuple) else v for k, v in built.items()}
    assert spec.description


def test_reading_runs_nothing(write_method):
    path = write_method(fields="rate: float = 1  # how fast\nPath('ran').touch()")
    spec = read(path)
    assert (spec.defaults, spec.parameters["rate"].help) == ({"rate": 1.0}, "how fast")
    assert not Path("ran").exists()


def test_a_fields_help_is_beside_it_or_above_it_or_that_of_the_base_class(write):
    path = write(
        "mine.py",
        """\
        from dataclasses import dataclass
        from consolibench.baselines.vision.dropout import Dropout

        @dataclass
        class Mine(Dropout):
            # Two of its own
            beside: int = 1  # how many
            bare: int = 1
            # how far
            above: int = 1
            p: float = 0.1
        """,
    )
    helps = {name: parameter.help for name, parameter in read(path).parameters.items()}
    assert [helps[name] for name in ("beside", "bare", "above")] == ["how many", "", "how far"]
    assert helps["p"] == lookup.bundled_method("dropout", "vision").parameters["p"].help


def test_every_published_setting_says_what_it_means_in_words():
    methods = [lookup.bundled_method(*each) for each in BASELINES]
    methods += map(read, lookup.submission_folders().values())
    helps = {(m.name, name): p.help for m in methods for name, p in m.parameters.items()}
    assert {setting: text for setting, text in helps.items() if len(text.split()) < 3} == {}


def test_fields_and_declarations_are_inherited_from_a_baseline(write):
    path = write(
        "My Idea.py",
        """
        from dataclasses import dataclass, field
        import consolibench.baselines.vision.refiner as base

        @dataclass
        class Idea(base.Refiner):
            steps: int = field(default=7)
            net: object = field(init=False)
        """,
    )
    spec = read(path)
    assert (spec.name, spec.family, spec.constants["labels"]) == ("my-idea", "vision", "all")
    assert (spec.defaults["steps"], spec.defaults["hidden"]) == (7, 256)
    assert "net" not in spec.defaults


def test_an_edited_copy_of_a_baseline_does_not_pass_for_it(tmp_path):
    copy = Path(shutil.copy(lookup.method_files("vision")["refiner"], tmp_path))
    assert read(copy).name == "refiner"
    copy.write_text(copy.read_text().replace("256", "128"))
    assert read(copy).name == "refiner-local"


def test_a_folder_is_named_after_itself(write_method):
    assert read(write_method("dreamer/method").parent).name == "dreamer"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("rate: float = 1 / 3", "rate .* needs a literal default"),
        ("rate: float", "rate .* needs a literal default"),
        ("rate: int = 0.5", "rate of .*line 14: should be a valid integer"),
        ("net: torch.nn.Module = None", "has the type torch.nn.Module"),
    ],
)
def test_a_field_that_cannot_be_a_parameter_is_refused(write_method, fields, cause):
    with pytest.raises(UsageError, match=cause):
        read(write_method(fields=fields))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("class A: pass", "defines no method"),
        ("class A(Base): pass\nclass B(Base): pass", "defines A and B"),
        ("class A(Base):\n  x: int = 1", "add @dataclass"),
    ],
)
def test_a_file_needs_exactly_one_dataclass_method(write, body, cause):
    with pytest.raises(UsageError, match=cause):
        read(write("m.py", f"from consolibench.vision import VisionMethod as Base\n{body}\n"))
