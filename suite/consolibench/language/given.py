"""What `consolibench.given` returns for a language task."""

from collections import deque
from typing import NamedTuple

from consolibench.language.cache.rewrites import Layout, Prefix
from consolibench.language.cache.slots import Cache, Slots
from consolibench.language.documents.plan import SleepSetup
from consolibench.language.documents.sleeper import lesson_of
from consolibench.language.model.backbone import Tokeniser
from consolibench.language.model.hooks import Compressing
from consolibench.language.model.passes import score
from consolibench.language.phases.phase_one import PhaseOne
from consolibench.language.plan import RunSetup
from consolibench.language.training.lesson import Lesson


class Given(NamedTuple):
    """The arguments of a language method's functions.

    Attributes:
        lesson: That of `fit`.
        layout: That of `setup`.
        prefix: One of `rewrite`: the cache at the last line end of the first training example.
            Under a budget it is a `Cache` for `compress` instead, with nothing evicted so far.
            On a task of documents it is the `DocumentCache` of the first training document.
    """

    lesson: Lesson
    layout: Layout
    prefix: Prefix | Cache


def given(setup: RunSetup | SleepSetup) -> Given:
    """Load the lesson of phase 2, and read its first example with the cache left as it is."""
    if isinstance(setup, SleepSetup):
        on_documents = lesson_of(setup, Tokeniser(setup.material.weights))
        cache = on_documents.cache(0)
        return Given(on_documents, cache.layout, cache)
    phase_one = PhaseOne(setup.phase_one, setup.protocol)
    lesson, last = phase_one.lesson(2, None, setup.keep), deque[Prefix | Cache](maxlen=1)

    def keep_all(cache: Cache, slots: int) -> Slots:
        last.append(cache)
        return Slots(cache.keys, cache.values, cache.positions)

    whole = Compressing.on(lesson.backbone, keep_all, 1)
    score(lesson.backbone, [lesson.examples[0]], whole if setup.keep else last.append, 1)
    return Given(lesson, phase_one.facts.layout, last[0])
