"""The device of `make test-gpu`. Neither `make test` nor `make test-slow` enters this folder."""

import pytest
import stand_in

from consolibench.core.devices import find_gpu
from consolibench.core.errors import UsageError


def pytest_addoption(parser):
    parser.addoption("--stand-in", action="store_true", help="Let the CPU stand in for a GPU.")


def pytest_collection_finish(session):
    if session.config.getoption("--stand-in"):
        return
    try:
        found = find_gpu()
    except UsageError as error:
        pytest.exit(str(error), returncode=1)
    if not found:
        pytest.exit("These tests need a CUDA GPU, and torch finds none here.", returncode=1)


@pytest.fixture(scope="session", autouse=True)
def _hidden_gpu():
    """Takes the place of the fixture that hides the GPU from all other tests."""


@pytest.fixture(scope="module")
def device(request):
    if not request.config.getoption("--stand-in"):
        yield "cuda"
        return
    with stand_in.standing_in() as name:
        yield name
