"""Which of some methods that met the same episodes is best, and how sure that is."""

from collections.abc import Sequence

from fsl.errors import in_a_line
from fsl.metrics.paired import Difference, paired_differences
from fsl.percentages import percent
from fsl.reports.methods import Method
from fsl.results.saw import IN_WORDS

DIFFERENCE_COLUMNS = ["Pair", "Difference", "ci95", "ci95_groups", "p (Holm)", "Verdict", "Saw", "Seed sd"]
INTERVALS = (
    "ci95 is the usual interval over episodes, which reuse the same images. ci95_groups allows for new lesions or "
    "patients; it holds the trained networks fixed."
)
BOLD = "Bold: the best, and those that can't be told from it."
SEED_SD = "Seed sd: the standard deviation of accuracy over training seeds."


class Ranking:
    """The `methods` with the most accurate first, and the differences between all their `pairs`."""

    def __init__(self, methods: Sequence[Method]) -> None:
        self.methods = sorted(methods, key=lambda method: method.accuracy, reverse=True)
        self.best = self.methods[0]
        self.pairs = paired_differences(self.best.runs[0].scores, {method.name: method.correct for method in methods})
        self._named = {method.name: method for method in methods}
        self._leads = [pair for pair in self.pairs if pair.first == self.best.name]
        self._not_beaten = [pair.second for pair in self._leads if not pair.is_clear]

    @property
    def leaders(self) -> list[str]:
        """The names of the best method and of those that it doesn't clearly beat. A lone method is no leader."""
        return [self.best.name, *self._not_beaten] if self.pairs else []

    def verdict(self) -> list[str]:
        """Say in plain sentences which method is best, as far as the interval over groups can tell."""
        name = self.best.name
        half_width, why_not = self.best.over_groups
        accuracy = f"{percent(self.best.accuracy)}%"
        if half_width is None:
            if not self.pairs:
                return [f"{name} scores {accuracy}. There is no interval over groups: {why_not}."]
            why_not = f"for an interval over groups, {why_not}"
            return [f"{name} scores highest, at {accuracy}, but no winner can be named: {why_not}."]

        accuracy += f" ± {percent(half_width)}"
        if not self.pairs:
            return [f"{name} scores {accuracy}."]

        clear_leads = [pair for pair in self._leads if pair.is_clear]
        beaten = [self._named[pair.second] for pair in clear_leads]
        sentences = [f"{name} scores highest, at {accuracy}."]
        if beaten:
            sentences.append(f"It is better than {in_a_line(method.name for method in beaten)}.")
        if self._not_beaten:
            sentences.append(f"This data can't tell it apart from {in_a_line(self._not_beaten)}.")
        if within_seed_range := [pair.second for pair in clear_leads if self._seeds_differ_more(pair)]:
            sentences.append(f"But training seeds differ by more than its lead over {in_a_line(within_seed_range)}.")
        for kind, words in IN_WORDS.items():
            without = [method.name for method in beaten if method.saw is not None and kind not in method.saw]
            if without and kind in (self.best.saw or []):
                sentences.append(f"It saw {words}, unlike {in_a_line(without)}.")
        return sentences

    def difference_row(self, pair: Difference) -> list[str]:
        """Return a pair's cells under `DIFFERENCE_COLUMNS`."""
        first, second = self._named[pair.first], self._named[pair.second]
        return [
            f"{first.name} − {second.name}",
            percent(pair.mean),
            percent(pair.ci95, "±"),
            percent(pair.ci95_groups, "±"),
            *_p_value_and_verdict(pair),
            f"{first.marks}, {second.marks}",
            f"{percent(first.seed_deviation)}, {percent(second.seed_deviation)}",
        ]

    def _seeds_differ_more(self, pair: Difference) -> bool:
        """Say whether either method's accuracy ranges further over its training seeds than the two are apart."""
        both = self._named[pair.first], self._named[pair.second]
        return any(max(method.accuracies) - min(method.accuracies) > pair.mean for method in both)


def _p_value_and_verdict(pair: Difference) -> list[str]:
    if pair.p is None:
        return ["n/a", "no interval"]
    p_value = "<0.001" if pair.p < 0.001 else f"{pair.p:.3f}"
    return [p_value, "better" if pair.is_clear else "can't tell"]
