import pytest

from consolibench.core.errors import UsageError
from consolibench.core.workspace import bundled
from consolibench.execution.runner import execute
from consolibench.language import family


def test_without_the_extra_a_task_says_how_to_install_it(ask, workspace, monkeypatch):
    monkeypatch.setattr(family, "find_spec", lambda name: name != "peft")
    with pytest.raises(UsageError, match=r"pip install '\.\[language\]'"):
        execute(ask("online", task="gsm8k"), workspace, track=False)


def test_only_a_method_that_declares_an_ablation_has_one(ask, method):
    def ablation(name):
        return ask(name, task="chains")[0].declarations["ablation"]

    for name in [method("def rewrite(self, prefix): ..."), "online", "finetune", "lora"]:
        assert ablation(name) is None
    for name in ["refiner", "refiner-untrained", "cache-bias", bundled("submissions") / "binding"]:
        assert ablation(name) == "online"
