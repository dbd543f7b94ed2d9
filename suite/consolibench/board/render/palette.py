"""Gives each entry its colour, which is the same in every figure, whatever is drawn beside it."""

import cmath
import colorsys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import count
from typing import Any

from matplotlib.colors import to_hex, to_rgb

from consolibench.board.choices import chosen_settings
from consolibench.board.labels import mean_label, mean_name, mean_settings
from consolibench.board.load import is_baseline
from consolibench.board.results import TaskResults
from consolibench.catalogue import lookup
from consolibench.family.figures import DrawnEntry, Tables
from consolibench.family.registry import FAMILIES
from consolibench.records.entries import Entry, is_own_ablation
from consolibench.records.means import Mean
from consolibench.records.record import Record

# Baselines have muted colours, and other methods bright ones.
_MUTED = (
    "b6992d b07aa1 9c755f 6fb5ad 4e79a7 59a14f 79706e e8913c a32c5a 332288 117766 999933 6699cc"
)
_BRIGHT = "e6194b 0050ff ff6a00 9400d3 00a844 f012be 00b4d8 c9b200"
_TURN_PER_FAMILY = 0.03  # of the circle of hues, since a figure may show several families
_GOLDEN = 0.618034  # steps of this size around a circle never repeat, and stay far apart


class Palette:
    """The colours of all the entries of some results, whether they are drawn or not.

    A method's colour follows from its name. If two names ask for the same, the method that ran
    first keeps it. A method's ablation is a tint of that colour, and its other settings are shades.
    """

    def __init__(self, found: Sequence[TaskResults]) -> None:
        chosen = [Mean(c.parts) for results in found for c in chosen_settings(results.entries)]
        chosen_labels = {(mean.first.family, mean_label(mean)) for mean in chosen}
        single = [Mean((entry,)) for results in found for entry in results.entries]
        methods = defaultdict[tuple[str, str], list[Mean]](list)
        for mean in sorted([*chosen, *single], key=lambda mean: mean.first.finished):
            methods[mean.first.family, mean.first.method].append(mean)

        def precedence(mean: Mean) -> tuple[bool, int, str]:
            label = mean_label(mean)
            return (mean.first.family, label) not in chosen_labels, len(mean_settings(mean)), label

        self._colours: dict[tuple[str, str], str] = {}
        taken = set[str]()
        for (family, _), means in methods.items():
            base = next(colour for colour in _choices(means[0].first) if colour not in taken)
            taken |= set() if is_baseline(means[0].first) else {base}
            means.sort(key=precedence)
            for tint in (False, True):
                labels = (mean_label(m) for m in means if is_own_ablation(m.parts[0]) == tint)
                for n, label in enumerate(dict.fromkeys(labels)):
                    self._colours[family, label] = _variant(base, n, tint=tint)

    def colour(self, mean: Mean) -> str:
        """Return the colour of a mean over the entries. One over several methods is black."""
        if not mean.is_one_method:
            return "black"
        family = mean.first.family
        most_changed = max(mean.parts, key=lambda part: len(part.changed))
        fallback = self._colours[family, most_changed.label]
        return self._colours.get((family, mean_label(mean)), fallback)

    def painted(self, mean: Mean, shown_as: Mean | None = None) -> list[DrawnEntry]:
        """Return the parts with the mean's colour and label, so that a figure joins them in a line.

        The label is that of `shown_as`, if it is given.
        """
        named = shown_as or mean
        look: dict[str, Any] = {"name": mean_name(named), "settings": mean_settings(named)}
        painted = []
        for part in mean.parts:
            values = {field.name: getattr(part, field.name) for field in fields(Entry)}
            painted.append(DrawnEntry(**values | look, colour=self.colour(mean)))
        return painted


def as_tables(entries: Sequence[DrawnEntry], found: Iterable[TaskResults]) -> Tables:
    """Return the entries as a family's figure takes them: table by table, in the results' order."""
    keys = (table[0].table_key for results in found for table in results.tables)
    tables = ([entry for entry in entries if entry.table_key == key] for key in keys)
    return list(filter(None, tables))


def _choices(first: Record) -> Iterator[str]:
    """Yield the colours that a method may have, its own first. There is no end to them."""
    if is_baseline(first):
        start = list(lookup.method_files(first.family)).index(first.method)
        colours = _baseline_colours(first.family)
    else:
        colours = [f"#{colour}" for colour in _BRIGHT.split()]
        start = zlib.crc32(first.method.encode(errors="replace")) % len(colours)
        colours, start = colours[start:] + colours[:start], 0
    yield from colours[start:]
    for n in count(max(start, len(colours))):
        saturation = 0.35 if is_baseline(first) else 0.9
        yield to_hex(colorsys.hls_to_rgb(n * _GOLDEN % 1, 0.3, saturation))


def _baseline_colours(family: str) -> list[str]:
    turn = _TURN_PER_FAMILY * FAMILIES.index(family)
    return [_turned(f"#{colour}", turn) for colour in _MUTED.split()]


def _turned(colour: str, turn: float) -> str:
    """Return a colour of another hue that looks as bright, and so shows as well on white."""
    brightness, *chroma = colorsys.rgb_to_yiq(*to_rgb(colour))
    turned = complex(*chroma) * cmath.rect(1, -cmath.tau * turn)
    return to_hex(colorsys.yiq_to_rgb(brightness, turned.real, turned.imag))


def _variant(base: str, n: int, *, tint: bool) -> str:
    """Return the `n`th shade of a colour, which for 0 is the colour itself, or its `n`th tint."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(base))
    if n:
        hue = (hue + 0.16 * ((n * _GOLDEN + 0.5) % 1 - 0.5)) % 1
        lightness *= 0.62 + 0.6 * ((n - 1) * 2**0.5 % 1)
    lightness += 0.45 * (1 - lightness) if tint else 0
    return to_hex(colorsys.hls_to_rgb(hue, lightness, saturation))
