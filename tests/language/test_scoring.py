import numpy as np
import pytest
import torch

from consolibench.language import Update, scoring
from consolibench.language.cache.cache_drift import CacheDrift


def test_drift_is_a_mean_over_all_positions_and_the_fraction_over_the_rewritten():
    def cache(*vectors):
        return torch.tensor(vectors, dtype=torch.float32)[None, None]

    east, north, west = [1, 0], [0, 1], [-1, 0]
    text, keys = CacheDrift(keep_updates=True), cache(east, east, east, east)
    two = keys[:, :, :2]
    text.record(two, two, Update(torch.tensor([[0]]), values=cache(north) - cache(east)))
    turns = cache(west, north) - cache(north, east)
    text.record(keys, cache(north, east, east, east), Update(torch.tensor([[0, 3]]), values=turns))
    assert scoring.grids([text]) == {
        "key_drift": [[0], [0]],
        "value_drift": [[1 / 2], [3 / 4]],
        "key_step_drift": [[0], [0]],
        "value_step_drift": [[1 / 2], [2 / 4]],
        "global_update_fraction": [[1], [1 / 2]],
    }
    found = scoring.drift_metrics([text])
    assert (found["value_drift"], found["global_update_fraction"]) == pytest.approx((0.75, 0.75))
    (plane,) = scoring.planes(text)
    assert [row[:2] for row in plane.updates] == [(1, 0), (2, 0), (2, 3)]
    assert np.allclose(plane.shares, [2 / 3, 1 / 3], atol=1e-3)
