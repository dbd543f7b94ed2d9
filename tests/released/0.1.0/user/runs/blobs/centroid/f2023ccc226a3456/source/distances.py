"""A file that a method imports."""


def closeness(traces, centroids):
    """For each trace, a probability for each centroid."""
    return (-(traces[:, None] - centroids).norm(dim=-1)).softmax(-1)
