"""The figures of "Why the Brain Consolidates" that the vision family reproduces."""

from consolibench.core.claims import FORGETTING, PaperFigure
from consolibench.core.store import DREAMS
from consolibench.vision.claims import TASKS
from consolibench.vision.frontiers import REGULARISERS

_SHARED_ENCODER = "All seeds share one released encoder; the paper trains one for each of 50."
_NARROW = "The colour network has a quarter of the paper's width."
_VALIDATION = "Half of the validation split stops training; the authors' code uses all of it."
_ENERGY = (
    "The free energy is summed for each trace, as in Eq. 16. The authors' code averages it over "
    "batch and pixels, which barely moves a trace, as replay does with `energy=mean`."
)

FIGURES = (
    PaperFigure(
        "forgetting-2",
        FORGETTING,
        "Figure 2: accuracy, gap and information at each step of refinement",
        TASKS,
        [("refiner", {}), ("online", {}), ("online-tuned", {"labels": "all"})],
        plots=["steps", "geometry"],
        claims=[1, 2, 3, 7],
        differences=[
            "The paper also shows SVHN and EMNIST. `--task svhn,emnist` trains their encoders.",
            "The refiner is that of Table 2. The authors' script for this figure runs the one "
            "with learned halting, on 128 numbers and for four steps.",
            _VALIDATION,
        ],
        reduced=[_SHARED_ENCODER, _NARROW],
    ),
    PaperFigure(
        "forgetting-3",
        FORGETTING,
        "Figure 3c: noisy images and their dreams",
        ["fashion-mnist", "cifar10"],
        [("replay", {})],
        plots=["dreams"],
        claims=[],
        differences=[_ENERGY, "The traces are the encoder's codes, with no wake inference."],
        reduced=[_NARROW],
        unpublished=DREAMS,
    ),
    PaperFigure(
        "forgetting-4",
        FORGETTING,
        "Figure 4: replay at each size of the traces",
        ["capacity"],
        [(name, {}) for name in ("online", "replay", "noise", "dropout")],
        plots=["capacity", "norms"],
        claims=[5, 6],
        differences=[
            _ENERGY,
            "Sleep is drawn once. The authors' code draws it in every epoch, as `fresh=true` does.",
            "Train accuracy is taken after training. The third panel takes it as their code does.",
        ],
        reduced=[_SHARED_ENCODER, _NARROW],
    ),
    PaperFigure(
        "forgetting-ed1",
        FORGETTING,
        "Extended Data Figure 1: the frontier of online regularisers",
        ["frontier"],
        [(name, {}) for name in ("refiner", "online", *REGULARISERS)],
        plots=["frontier"],
        claims=[4],
        differences=[
            "The second panel is ours: there the regularisers get the refiner's labels.",
            _VALIDATION,
        ],
        reduced=[_SHARED_ENCODER, "vib-encoder has fewer strengths and epochs than the paper's."],
    ),
)
