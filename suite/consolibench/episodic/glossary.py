"""What the episodic family's terms and metrics mean, for the site and for docs/glossary.md."""

GLOSSARY = {
    "task code": "The vector that a method infers to tell itself which task it is doing.",
    "holdout_accuracy": "The share of right answers on the tasks that were never trained on, when "
    "each is tested in a block of trials. A tie counts half.",
    "trained_accuracy": "The share of right answers on the tasks that were trained on, when each "
    "is tested in a block of trials. A tie counts half.",
    "probe_accuracy": "On `compositional`, the share of right answers on a task that was never "
    "trained on, before any feedback on it.",
    "val_accuracy": "The ranked accuracy on the development worlds, which chooses among a "
    "method's settings. Only the settings of a sweep are run there.",
    "accuracy": "In the summary, the mean of `holdout_accuracy` on the three rings and "
    "`probe_accuracy` on `compositional`.",
    "ccgp": "Cross-condition generalisation performance, from 0 to 1: how well a nearest-centroid "
    "classifier of one dimension of the task codes carries over to other tasks. It is the mean "
    "over every split of every dimension, or over 254 splits beyond four dimensions.",
    "rdm_correlation": "Whether similar tasks have similar codes, from −1 to 1: Spearman's r "
    "between the distances of the test's codes and the true ones, in one seed.",
    "drift": "The mean Euclidean distance between a task's codes in consecutive epochs.",
    "inference_steps*": "The mean number of gradient steps that inferring a task code took.",
    "replay_steps*": "The mean number of gradient steps that refining a code by replay took.",
    "memory_errors*": "The fraction of the test's retrievals that fetched another task's memory.",
    "errors_on_neighbours*": "The fraction of wrong retrievals that fetched a neighbouring task.",
}
