"""A user's program. It prints, as JSON, the records of its runs and the rows of the board."""

import json
from pathlib import Path

import consolibench

RUNS = [
    {"method": "online,centroid.py", "task": "blobs.yaml", "params": {"rate": [0.25, 0.5]}},
    {"method": "online", "task": "blobs.yaml", "seed": 1, "params": {"task.crossfit": 0.25}},
    {"method": Path("centroid.py"), "task": Path("stripes.yaml"), "save_traces": True},
    {"method": ["online", "dreamer.py", "short-ponder"], "task": "digits", "seeds": 1},
    {"method": ["em", "no-em", "blend.py", "parts.py"], "task": "small-ring.yaml"},
    {"method": "logistic", "task": "ring", "protocol": "quick", "seeds": 2},
    {"method": "online,fade.py", "task": "sums.yaml"},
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


def ask_the_language_model():
    from lm_eval.api.instance import Instance

    model = consolibench.language_model(
        "fade.py", task="sums.yaml", protocol="standard", seed=0, params={"lr": 0.01}, device="cpu"
    )
    request = Instance("loglikelihood", {}, ("What is 1 + 7?\nAdd.\n", "8"), 0)
    ((log_likelihood, _),) = model.loglikelihood([request])
    return log_likelihood


def make_a_mistake():
    try:
        consolibench.run("no-such-method", "digits")
    except consolibench.UsageError as error:
        return str(error)


if __name__ == "__main__":
    results = {
        "records": run_everything(),
        "rows": read_the_boards(),
        "log_likelihood": ask_the_language_model(),
    }
    print(json.dumps(results, indent=1))
