"""What the terms and columns of every board mean. Each family has a glossary for its own."""

GLOSSARY = {
    "rank": "The places that the entry may hold. 2–4 means that one entry is surely better, and "
    "that it cannot be told from two others. All pairs are tested, with Holm's correction.",
    "method": "The method's name. A baseline also shows the settings that are not its defaults, "
    "and another method those that differ between its runs.",
    "seeds": "How many runs the score is the mean of. Each has its own random draws.",
    "ablation": "The same method with consolidation switched off, if the method declares one.",
    "control": "The best on validation of the task's plain learners, with the same labels and the "
    "same budget.",
    "vs_ablation": "Did consolidation help? The score minus that of the same method with "
    "consolidation switched off, with its 95% interval.",
    "vs_control": "Was consolidation needed? The score minus that of the best plain learner with "
    "the same labels and budget, with its 95% interval.",
    "reference": "A method that breaks the task's rules, to show what they cost. It has no rank.",
    "protocol": "The sizes of a run. `standard` fits two CPU cores, `quick` is for trying things, "
    "and `paper` has the papers' sizes.",
    "cpu": "The CPU seconds of one seed, on whichever machine made the record.",
    "origin": "Who made the records. *Reproduced* ones were scored by the maintainers in a "
    "container, *self-reported* ones by the method's authors, and *local* ones on this machine.",
}
