"""The fields of task files that a record's hashes cover even when they hold their default.

Any other field is hashed only once it differs from its default, so that a new field changes no id.
Stored records depend on this table: add nothing to it, and drop nothing.
"""

_BY_SCHEMA: dict[str, tuple[str, ...]] = {
    "episodic.task.EpisodicProtocol": ("first_world",),
    "episodic.task.RingParams": ("angles",),
    "episodic.task.CompositionalParams": ("dimensions", "holdout"),
    "continual.task.ImageParams": (),
    "images.task.EncoderTraining": ("width", "epochs", "lr", "weight_decay", "patience"),
    "images.task.EncoderParams": ("latent", "encoder", "traces", "energy", "step_size"),
    "images.task.ImageProtocol": ("rows", "encoder", "encoder_per_seed"),
    "images.plan.Recipe": ("kind", "seed"),
    "vision.task.ReadoutTraining": ("hidden", "epochs", "early_stopping"),
    "vision.task.TraceParams": ("crossfit",),
    "vision.task.ImageParams": ("crossfit", "latent", "encoder", "traces", "energy", "step_size"),
    "language.task.Sizes": (
        "phase_1",
        "phase_2",
        "validation",
        "seen",
        "watched",
        "test",
        "answered",
    ),
    "language.task.Training": ("batch", "lr"),
    "language.task.LanguageProtocol": (
        "sizes",
        "training",
        "max_tokens",
        "reply_tokens",
        "batch",
        "dtype",
        "device",
    ),
    "language.task.Params": ("backbone", "train"),
}


def hashed_defaults(schema: type) -> tuple[str, ...]:
    """Return those fields of a schema. If it is not listed, its nearest listed base decides."""
    for base in schema.__mro__:
        name = f"{base.__module__}.{base.__name__}".removeprefix("consolibench.")
        if name in _BY_SCHEMA:
            return _BY_SCHEMA[name]
    return ()
