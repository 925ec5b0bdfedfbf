"""The corrector's count tables, and the statistical models that are built from them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mswohhf.correction.beam_search import CtcBeamSearch
from mswohhf.correction.confusions import ConfusionModel
from mswohhf.correction.ngrams import Counts, InterpolatedNgramModel, prune_singleton_ngrams
from mswohhf.correction.phonetic_search import PhoneticSearch


class CountTables(NamedTuple):
    """The results of `count_ngrams` and `count_confusions` on some training data."""

    ngrams: Counts
    confusions: Counts

    @staticmethod
    def merge_tables(parts: Sequence[CountTables]) -> CountTables:
        """Sum the counts of `parts`, and prune the singleton n-grams."""
        ngrams, confusions = Counter[str](), Counter[str]()
        for part in parts:
            ngrams.update(part.ngrams)
            confusions.update(part.confusions)
        return CountTables(prune_singleton_ngrams(ngrams), dict(confusions))

    def subtract_tables(self, part: CountTables) -> CountTables:
        """Return the tables that would result if the data of `part` had never been counted."""
        ngrams = Counter(self.ngrams) - Counter(part.ngrams)
        confusions = Counter(self.confusions) - Counter(part.confusions)
        return CountTables(prune_singleton_ngrams(ngrams), dict(confusions))


class CorrectionModels:
    """The count-based models that candidate generation uses."""

    def __init__(self, tables: CountTables) -> None:
        self.ngrams = InterpolatedNgramModel(tables.ngrams)
        self.confusions = ConfusionModel(tables.confusions)
        self.phonetic_search = PhoneticSearch(self.ngrams)
        self.beam_search = CtcBeamSearch(self.ngrams)
