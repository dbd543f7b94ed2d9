"""`Sleeper`: the harness's handle on a fitted method, which sleeps on one document at a time."""

from copy import deepcopy
from typing import NamedTuple

import torch

from consolibench.core.errors import MethodError
from consolibench.core.hashing import derive_seed, digest
from consolibench.family.contract import Learner
from consolibench.language.cache.kv_cache import KVCache
from consolibench.language.cache.slots import Cache, Slots
from consolibench.language.documents.answering import losses_and_logits
from consolibench.language.documents.document_cache import methods_backbone
from consolibench.language.documents.encoding import decode
from consolibench.language.documents.lesson import DocumentLesson
from consolibench.language.documents.plan import SleepSetup
from consolibench.language.documents.reading import Tokens, after_document
from consolibench.language.documents.sleep import Terms, full_bytes
from consolibench.language.documents.stages import Readings, load_backbone, load_layout, load_split
from consolibench.language.documents.tokenised import Tokenised
from consolibench.language.model.backbone import Tokeniser
from consolibench.language.phases.method_loader import MethodLoader, require_all_saved
from consolibench.records.cost import Meter
from consolibench.records.record import Cost


class Slept(NamedTuple):
    """All that is left of a document after sleep."""

    encoded: bytes
    share: float  # of the full cache
    seconds: float  # of CPU time, with the repeat if it was used, and without a container's


class Sleeper:
    """Fits a method on the training documents. It is given nothing else but documents' caches.

    Attributes:
        backbone: The model that reads and answers. The method never gets this copy.
        parameters: How many numbers the method has learned.
        has_drawn: Whether the method has drawn a random number so far.
    """

    def __init__(self, setup: SleepSetup, learner: Learner, seed: int) -> None:
        methods_backbone.cache_clear()  # an earlier job in this process may have changed it
        material = setup.material
        self.backbone, self._layout = load_backbone(material), load_layout(material)
        self._learner, self._seed, self._batch = learner, seed, material.protocol.batch
        self._terms, self._readings = terms_of(setup), Readings(self.backbone, setup.stored)
        self._with_repeat = setup.with_repeat
        self._method = MethodLoader(learner, self._layout, material.protocol.device, seed)
        lesson = lesson_of(setup, self.backbone)
        weights, self._state = self._method.fit(lesson)
        if weights is not None:
            raise MethodError(
                "fit returned weights, and on a task of documents the model is frozen"
            )
        self.has_drawn = self._method.has_drawn or self._method.is_ahead_of_its_seed()
        self.parameters = self._method.load(deepcopy(self._state))
        if learner.call("_fits"):
            shortest = min(lesson.documents, key=lambda document: len(document.tokens))
            require_all_saved(
                lambda: self.loss(shortest, self.sleep(shortest.tokens)), self.restart
            )
            self.restart()

    def restart(self) -> None:
        """Import and load the method anew, so that nothing is left of its earlier calls."""
        methods_backbone.cache_clear()
        self._method.import_anew()
        self._method.load(deepcopy(self._state))

    def sleep(self, tokens: Tokens) -> Slept:
        """Have the method compress the cache of a document."""
        whole, repeat, seconds = self._readings.cache(tokens), None, 0.0
        if self._with_repeat:
            repeat, seconds = self._readings.repeat(whole)
        document = digest(list(tokens))

        def compress(cache: Cache, slots: int) -> Slots:
            nonlocal seconds
            self._method.seed(derive_seed(self._seed, "sleep", document, str(cache.start)))
            meter = Meter()
            kept: Slots = self._learner.call("compress", cache, slots)
            seconds += meter.read(Cost()).cpu_seconds
            self.has_drawn |= self._method.is_ahead_of_its_seed()
            self._learner.restore()
            return kept

        with torch.no_grad():
            _, encoded = self._terms.sleep(compress, self._terms.offer(whole, repeat))
        return Slept(encoded, len(encoded) / full_bytes(whole), seconds)

    def wake(self, tokens: Tokens, slept: Slept) -> KVCache:
        """Return the cache that questions find. Of the `tokens`, it depends only on their count."""
        return after_document(self.backbone, tokens, decode(slept.encoded, self._layout))

    @torch.no_grad()
    def loss(self, document: Tokenised, slept: Slept) -> float:
        """Return the mean loss of a document's answers."""
        start = self.wake(document.tokens, slept)
        answered = losses_and_logits(self.backbone, start, document.asked, self._batch)
        return float(torch.stack([loss for loss, _ in answered]).mean())


def terms_of(setup: SleepSetup) -> Terms:
    """Return the terms of the run's sleeps."""
    storage, material = setup.storage, setup.material
    return Terms(
        setup.keep,
        storage.bits,
        storage.spread,
        storage.step,
        str(material.weights),
        material.protocol.dtype,
        storage.last,
    )


def lesson_of(setup: SleepSetup, tokeniser: Tokeniser) -> DocumentLesson:
    """Return what `fit` is given."""
    documents = [tokens for _, tokens in load_split(setup.material, tokeniser, "train")]
    device = setup.material.protocol.device
    return DocumentLesson.of(documents, terms_of(setup), device, tokeniser.max_positions)
