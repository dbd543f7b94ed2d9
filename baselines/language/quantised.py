from dataclasses import dataclass

from consolibench.language import CannotFitError, DocumentCache, LanguageMethod, Slots


@dataclass
class Quantised(LanguageMethod):
    """Keeps every slot, at the greatest bit depth that fits.

    The rounding is the harness's, which follows "KIVI: A Tuning-Free Asymmetric 2bit Quantization
    for KV Cache" (Liu et al., 2024).
    """

    role = "control"
    needs = "document"

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        for bits in (16, 8, 7, 6, 5, 4, 3, 2, 1):
            if cache.affords(bits) == cache.keys.shape[3]:
                return Slots(cache.keys, cache.values, cache.positions, bits=bits)
        raise CannotFitError("even at one bit, the slots with their scales take more")
