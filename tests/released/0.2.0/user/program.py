"""A user's program. It prints, as JSON, the records of its runs and the rows of the board."""

import json
from dataclasses import dataclass

import torch

import consolibench
from consolibench.vision import Recall, VisionMethod

SHARPNESS = 2.0


@dataclass
class NearestMean(VisionMethod):
    """Draws a trace toward the nearest class means."""

    ablation = {"rate": 0}

    rate: float = 0.2

    def fit(self, memory):
        z, y = memory.a
        self.centres = torch.stack([z[y == k].mean(0) for k in range(memory.classes)])
        self.readout = memory.readout

    def recall(self, traces):
        nearness = (-SHARPNESS * torch.cdist(traces, self.centres)).softmax(-1)
        moved = traces.lerp(nearness @ self.centres, self.rate)
        return Recall([traces, moved], [self.readout(z).softmax(-1) for z in (traces, moved)])


@dataclass
class Unmoved(VisionMethod):
    """A second method in the file, so that each of the two is sent as its own text."""

    def fit(self, memory):
        self.readout = memory.readout

    def recall(self, traces):
        return Recall([traces], [self.readout(traces).softmax(-1)])


RUNS = [
    {"method": "methods/means.py", "task": "clouds.yaml", "params": {"least": [0, 2000]}},
    {"method": "ncm,rehearse.py,two-means", "task": "clouds.yaml"},
    {"method": "ncm", "task": "split-digits", "protocol": "quick", "seed": 0},
    {"method": "loud.py,scaled.py,keydiff,full", "task": "sums-budget.yaml"},
    {"method": [NearestMean, Unmoved, "online"], "task": "clouds-at-once.yaml"},
]


def run_everything(**options):
    usual = {"out": "runs", "device": "cpu", "jobs": 1, "track": False, "container": False}
    return [record for run in RUNS for record in consolibench.run(**run, **usual | options)]


def read_the_boards():
    return [
        row
        for protocol in ("standard", "quick")
        for row in consolibench.leaderboard(task=(), protocol=protocol, out="runs")
    ]


def read_the_frames():
    board = consolibench.leaderboard_frame("clouds.yaml")[["label", "score.mean", "score.margin"]]
    runs = consolibench.records_frame("clouds.yaml").query("method == 'means'")
    return len(board), runs.groupby("params.bits")["metrics.val_accuracy"].mean()


def try_a_night_by_hand():
    from consolibench.baselines.continual.ncm import NCM

    method, memory = NCM(), {}
    for stream, day in consolibench.given("clouds.yaml", params={"task.budget": 4096}):
        method.begin(stream)
        memory = method.consolidate(memory, day)
    method.recall(memory)
    inputs, labels = day.validation
    return (method.predict(inputs).argmax(-1) == labels).float().mean().item()


def ask_the_language_model():
    from lm_eval.api.instance import Instance

    model = consolibench.language_model(
        "loud.py", "sums-budget.yaml", params={"task.keep": 0.5}, device="cpu"
    )
    request = Instance("loglikelihood", {}, ("What is 1 + 7?\nAdd.\n", "8"), 0)
    ((log_likelihood, _),) = model.loglikelihood([request])
    return log_likelihood


if __name__ == "__main__":
    results = {
        "records": run_everything(),
        "rows": read_the_boards(),
        "log_likelihood": ask_the_language_model(),
        "accuracy_by_hand": try_a_night_by_hand(),
    }
    print(json.dumps(results, indent=1))
