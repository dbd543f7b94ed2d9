import json

import pytest

from consolibench.language.documents.reading import as_one_step, read_document
from consolibench.language.documents.sleep import Terms

TEXT = "".join(f"{n} and {n * n} make {n + n * n}.\n" for n in range(18))  # of over 256 tokens


@pytest.fixture
def notes(tiny_backbone):
    """The file of a task of four short documents, with a budget of a quarter."""
    return tiny_backbone.with_name("notes.yaml")


@pytest.fixture
def rows(notes):
    return list(map(json.loads, notes.with_suffix(".jsonl").read_text().splitlines()))


@pytest.fixture
def task_of(write, tiny_backbone):
    """Writes a task with these rows, and any further keys."""

    def task_of(rows, name="own", **keys):
        write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
        task = {"name": name, "family": "language", "data": {"documents": f"{name}.jsonl"}}
        task["params"] = {"backbone": str(tiny_backbone), "keep": 0.25}
        task["protocols"] = {"quick": {"reply_tokens": 2}}
        return write(f"{name}.yaml", json.dumps(task | keys))

    return task_of


@pytest.fixture
def cache_of(backbone, tiny_backbone):
    """Reads a text, and returns what `compress` would be given."""

    def cache_of(text=TEXT, keep=0.25, bits=16, spread="even"):
        tokens = backbone.encode(text)
        whole = as_one_step(backbone, tokens, read_document(backbone, tokens))
        return Terms(keep, bits, spread, None, str(tiny_backbone), "float32").offer(whole)

    return cache_of
