"""The figure of "Why the Brain Consolidates" that the language family reproduces."""

from consolibench.core.claims import FORGETTING, PaperFigure

FIGURES = (
    PaperFigure(
        "forgetting-5",
        FORGETTING,
        "Figure 5: refining a language model's cache",
        ["gsm8k"],
        [("refiner", {}), ("refiner", {"trained": False}), ("online", {}), ("finetune", {})],
        plots=["losses", "drift", "updates", "coherence"],
        claims=[1, 2, 3],
        differences=[
            "The refiner is a reimplementation: no code is public, and the rates are ours.",
            'The paper\'s "online" curve is our finetune. The untrained refiner is our addition.',
        ],
        reduced=[
            "The backbone is SmolLM2-135M-Instruct, not Llama-3-8B, and the refiner's width is 64.",
            "The two phases train on small, disjoint subsets; the paper uses all of GSM8K twice.",
        ],
    ),
)
