"""What the figures need of an episodic run, beyond its record."""

from pydantic import BaseModel


class Details(BaseModel):
    """The content of a run's `details.json`."""

    trials: int  # scored in each block
    learning: list[list[float]]  # by epoch, the accuracy along a block, averaged over the tasks
    trained: list[int]
    positions: list[list[float]]  # of each task in the true geometry
    distances: list[float] | None  # between the tasks' codes in the test: the RDM's upper triangle
    components: list[float] | None  # (epochs, trained tasks, 2), flat: the codes in their PCA plane
    retrievals: dict[int, int]  # in the test, by the offset of the task that was retrieved
