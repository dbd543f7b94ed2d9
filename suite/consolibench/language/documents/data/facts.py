"""Generates sheets of facts about people, with two quizzes on each."""

from random import Random
from typing import NamedTuple

from consolibench.language.documents.data.questions import Document, Question, Quiz

# With a space before it, each of these words is one token of SmolLM2.
_VALUES = {
    "job": "baker teacher doctor lawyer farmer nurse pilot chef painter singer writer driver "
    "soldier judge dentist actor dancer engineer architect sailor",
    "city": "Paris London Rome Berlin Tokyo Madrid Moscow Boston Chicago Sydney Dublin Vienna "
    "Cairo Athens Toronto Delhi Seattle Beijing Lisbon Prague",
    "pet": "dog cat horse rabbit mouse fish bird snake turtle frog goat sheep pig duck cow monkey "
    "parrot lizard spider chicken",
    "food": "rice bread cheese pizza pasta soup salad cake chocolate honey beans corn butter "
    "apples grapes nuts beef eggs yogurt potatoes",
}
_FIRST_NAMES = (
    "Anna Tom Mary John Sarah David Emma Peter Laura Mark Alice Paul Julia Henry Maria George Lucy "
    "Daniel Helen Simon Clara Robert Emily Frank Susan Carl Jane Eric Linda Sam"
)
_SURNAMES = (
    "Miller Smith Johnson Williams Brown Jones Davis Wilson Anderson Taylor Moore Jackson Thompson "
    "Harris Clark Lewis Robinson Walker Allen Wright Scott Adams Nelson Carter Mitchell Roberts "
    "Turner Phillips Campbell Parker Evans Edwards Collins Stewart Morris Rogers Reed Morgan Bell "
    "Murphy Bailey Cooper Richardson Cox Howard Ward Peterson Watson Brooks Kelly Sanders Bennett "
    "Barnes Ross Henderson Coleman Jenkins Perry Powell Hughes Butler Foster Russell Hamilton "
    "Graham Sullivan Wallace Cole Fisher Ellis Harrison Gibson Marshall Murray Freeman Wells Webb "
    "Simpson Stevens Porter Crawford Mason Kennedy Warren Burns Gordon Shaw Holmes Palmer Ferguson"
)

_HEADING = "Facts about people.\n"
_QUIZ_HEADING = "\nThe same facts again, in another order.\n"
_WORDINGS = {"verbatim": "{attribute} of {person}:", "reworded": "The {attribute} of {person} is"}
_UNSCORED = 2  # the first lines of a quiz, which show the model its wording


class _Fact(NamedTuple):
    attribute: str
    person: str
    value: str

    def prompt(self, wording: str) -> str:
        return _WORDINGS[wording].format(attribute=self.attribute, person=self.person)

    def line(self, wording: str) -> str:
        return f"{self.prompt(wording)} {self.value}.\n"


def sheet(number: int, facts: int) -> Document:
    """Return the sheet of that number. Half of its facts are asked in each wording."""
    random, stated = Random(f"facts {number}"), []
    for surname in random.sample(_SURNAMES.split(), facts):
        attribute, first_name = random.choice([*_VALUES]), random.choice(_FIRST_NAMES.split())
        value = random.choice(_VALUES[attribute].split())
        stated.append(_Fact(attribute, f"{first_name} {surname}", value))
    text = _HEADING + "".join(fact.line("verbatim") for fact in stated)
    asked = random.sample(stated, facts)
    quizzes = _quiz(asked[::2], "verbatim"), _quiz(asked[1::2], "reworded")
    return Document(name=f"Sheet {number}", paragraphs=(text,), quizzes=quizzes)


def _quiz(facts: list[_Fact], wording: str) -> Quiz:
    before = _QUIZ_HEADING + "".join(fact.line(wording) for fact in facts[:_UNSCORED])
    questions = [
        Question(
            prompt=(".\n" if number else before) + fact.prompt(wording),
            answer=f" {fact.value}",
            options=tuple(f" {value}" for value in _VALUES[fact.attribute].split()),
            kind=wording,
        )
        for number, fact in enumerate(facts[_UNSCORED:])
    ]
    return Quiz(questions=tuple(questions))
