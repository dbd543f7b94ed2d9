import pytest
import yaml

from consolibench.catalogue import lookup


@pytest.fixture
def few_digits(write):
    """A task whose encoder is not released, so that it is trained."""
    task = yaml.safe_load(lookup.task_files()["digits"].read_text())
    quick = {"seeds": 1, "rows": {"train": 100, "test": 40}, "encoder": {"width": 4, "epochs": 1}}
    task |= {"name": "few", "readout": {"epochs": 1}, "protocols": {"quick": quick}}
    return write("few.yaml", yaml.safe_dump(task))
