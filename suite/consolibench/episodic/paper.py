"""The figures of the paper that defines the episodic tasks."""

from consolibench.core.claims import EPISODIC, PaperFigure

_OPEN = "The paper gives no hyperparameters, so sizes, rates and the stopping rule are ours."
_BESIDE = "The untrained learner, and the correlation of each seed's own RDM, are our additions."

FIGURES = (
    PaperFigure(
        "episodic-3",
        EPISODIC,
        "Figure 3: compositional tasks",
        ["compositional"],
        [(name, {}) for name in ("em", "em-no-replay", "no-em", "gru", "gru-tuned")],
        plots=["learning", "accuracy", "geometry", "rdm"],
        claims=[1, 2, 3, 4],
        differences=[
            _OPEN,
            "The probe and gru-tuned are ours: copying the last answer passes the paper's test.",
            _BESIDE,
        ],
    ),
    PaperFigure(
        "episodic-4",
        EPISODIC,
        "Figure 4: the ring",
        ["ring"],
        [(name, {}) for name in ("em", "no-em", "perfect-em", "logistic")],
        plots=["pca", "memory", "rdm", "learning", "accuracy", "geometry"],
        claims=[3, 4, 5, 6],
        differences=[_OPEN, "The control, logistic, is ours.", _BESIDE],
    ),
)
