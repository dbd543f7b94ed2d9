"""What the language family's terms and metrics mean, for the site and for docs/glossary.md."""

GLOSSARY = {
    "keep": "The share of the tokens read so far that the cache may hold. On a task of "
    "documents it is a share of the full cache's bytes at 16 bits.",
    "accuracy": "The share of the test's replies that are graded right. A reply is zero-shot and "
    "greedy.",
    "val_accuracy": "The share of right replies to problems that are held out of training. It "
    "chooses among settings.",
    "longer_accuracy": "The share of right replies on chains longer than any that is trained on.",
    "choice_accuracy": "Where all answers are letters, how often the likeliest of the options' "
    "letters is a right one.",
    "test_loss": "How surprised the model is by the test's reference solutions, in nats per token "
    "and as a mean over problems. Where the reference is a bare answer, only the answer's tokens "
    "count. Lower is better.",
    "val_loss": "The loss on problems that are held out of training, in nats per token. It chooses "
    "among settings.",
    "train_loss": "The loss on the problems of the first phase of training, in nats per token.",
    "answer_nats": "Where the reference is a bare answer, the loss of the whole answer, in nats.",
    "gap": "`test_loss` minus `train_loss`, in nats per token. A large gap means overfitting.",
    "key_drift": "How far a method has moved the cache's keys by the end of a text: the cosine "
    "distance from those that the model wrote, over all heads and positions (Eq. 19).",
    "value_drift": "How far a method has moved the cache's values by the end of a text: the cosine "
    "distance from those that the model wrote, over all heads and positions (Eq. 19).",
    "key_step_drift": "As `key_drift`, from the cache before each rewrite (Figure 5c). It is over "
    "all positions, so it falls as a text grows even if the updates do not.",
    "value_step_drift": "As `key_step_drift`, for the values.",
    "global_update_fraction": "How alike the updates of different positions are, from 0 to 1: the "
    "share of the value updates' energy that lies in their mean.",
    "learned_parameters": "The count of numbers in the tensors that the method has saved.",
    "verbatim_accuracy": "On `facts`, the accuracy where a fact is asked in the sheet's words.",
    "reworded_accuracy": "On `facts`, the accuracy where a fact is asked in other words.",
    "match": "On a user's documents, the share of the answers that the greedy replies name.",
    "sleep_seconds": "The mean CPU time in which a method compresses a document. That of the "
    "repeat counts if the method needs it.",
    "cache_bytes": "The mean length of a document's encoded cache.",
    "cache_share": "That length over the size of the full cache at 16 bits, as a mean.",
    "document_tokens": "The mean length of a test document.",
    "reference_tokens": "The mean length of a reference solution.",
    "test_too_long": "The number of test problems that were passed over for their length.",
    "train_too_long": "The number of training problems that were passed over for their length.",
}
