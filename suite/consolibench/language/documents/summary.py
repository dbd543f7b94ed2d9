"""What `bench data` says of a task's documents. It refuses those that the model cannot hold."""

from statistics import fmean

from consolibench.core.errors import UsageError
from consolibench.core.wording import counted
from consolibench.core.workspace import Workspace
from consolibench.language.documents.data.collection import find_documents, load_documents
from consolibench.language.documents.data.questions import SPLITS, Document
from consolibench.language.documents.task import DocumentTask


def describe(task: DocumentTask, workspace: Workspace, *, count_tokens: bool) -> dict[str, str]:
    """Read the task's documents, and return facts about them by heading."""
    collection = load_documents(task, workspace, again=True)
    facts, documents = {"source": find_documents(task, workspace).place}, []
    for split in SPLITS:
        documents += (part := collection.first(None, split))
        questions = sum(len(quiz.questions) for document in part for quiz in document.quizzes)
        facts[split] = f"{counted(len(part), 'document')} with {counted(questions, 'question')}"
    facts["fingerprint"] = collection.fingerprint + (" (differs)" if collection.differs else "")
    if count_tokens:
        facts["tokens"] = _lengths(task, documents, workspace)
    return facts | {"backbone": f"{task.params.backbone}, frozen"}


def _lengths(task: DocumentTask, documents: list[Document], workspace: Workspace) -> str:
    """Say how long the documents are under the protocol `standard`, or raise what a run would."""
    from consolibench.language.documents.tokenised import tokenise, within
    from consolibench.language.phases.lengths import find_tokeniser

    protocol = task.protocols["standard"]
    try:
        tokeniser = find_tokeniser(protocol.params.get("backbone", task.params.backbone), workspace)
    except UsageError as error:  # the data may be prepared before the backbone is at hand
        return f"not counted. {error}"
    cut = [within(document, tokeniser, protocol.max_tokens) for document in documents]
    lengths = [len(tokenise(d, tokeniser, protocol.reply_tokens).tokens) for d in cut]
    text = (
        f"{min(lengths):,} to {max(lengths):,} in a document, and {fmean(lengths):,.0f} on average"
    )
    if lost := sum(len(d.quizzes) for d in documents) - sum(len(d.quizzes) for d in cut):
        text += (
            f"; {lost:,} questions are on paragraphs beyond {protocol.max_tokens:,}, and left out"
        )
    return text
