"""How much each support counts for in its class's prototype, by PNet, RRPNet and IPNet."""

from fsl.explanations import figures
from fsl.explanations.context import EpisodeContext
from fsl.heads import Head, IPNet, PNet, RRPNet
from fsl.percentages import percent, whole_percent
from fsl.reports.document import Picture
from fsl.reports.exports import Table

MAX_CLASSES_SHOWN = 8
# A class shows this many of its most influential supports, and as many of its least.
SUPPORTS_SHOWN_AT_EACH_END = 3
VERDICT = "Supports far from the rest of their class count for less in RRPNet and in IPNet."


class Influence:
    """The three prototype heads, fitted on an episode's supports. If `own_head` is an IPNet, that one is used."""

    def __init__(self, episode: EpisodeContext, own_head: Head) -> None:
        self.episode = episode
        # Min-max weights differ most, so they show best which supports stand out.
        ipnet = own_head if isinstance(own_head, IPNet) else IPNet("minmax")
        heads = {"PNet": PNet(), "RRPNet": RRPNet(), "IPNet": ipnet}
        self.weights: dict[str, list[float]] = {}
        self.prototypes: dict[str, figures.Array] = {}
        for name, head in heads.items():
            state = head.fit(episode.support[None], episode.support_labels[None], len(episode.class_names))
            self.weights[name] = state["weights"][0].tolist()
            self.prototypes[name] = state["prototypes"][0].detach().numpy()

    def table(self) -> Table:
        """Tabulate every support's weight by each head, class by class."""
        rows = []
        for label, class_name in enumerate(self.episode.class_names):
            for position in self._most_influential_first(label):
                shares = [percent(weights[position]) for weights in self.weights.values()]
                rows.append([self.episode.support_ids[position], class_name, *shares])
        columns = ["Support", "Class", *self.weights]
        return Table("Influence weights", columns, rows, "Each support's share of its prototype, in percent.")

    def supports_picture(self) -> Picture:
        """Show each class's most and least influential supports."""
        images = {}
        for label, class_name in enumerate(self.episode.class_names[:MAX_CLASSES_SHOWN]):
            positions = self._most_influential_first(label)
            if len(positions) > 2 * SUPPORTS_SHOWN_AT_EACH_END:
                positions = positions[:SUPPORTS_SHOWN_AT_EACH_END] + positions[-SUPPORTS_SHOWN_AT_EACH_END:]
            images[class_name] = [self._captioned_image(position) for position in positions]
        return Picture("Supports", figures.supports(images), "Each class's most and least influential supports.")

    def tsne_picture(self) -> Picture:
        """Show where each head's prototypes lie among the supports."""
        episode = self.episode
        figure = figures.tsne(
            episode.support.numpy(), episode.support_labels.numpy(), episode.class_names, self.prototypes
        )
        caption = "Supports, and each model's prototypes on these features. Only nearness means anything."
        return Picture("t-SNE", figure, caption)

    def _most_influential_first(self, label: int) -> list[int]:
        """Return the positions of the supports with this label, in order of their weight by IPNet."""
        labels = self.episode.support_labels.tolist()
        positions = [position for position, given in enumerate(labels) if given == label]
        return sorted(positions, key=lambda position: self.weights["IPNet"][position], reverse=True)

    def _captioned_image(self, position: int) -> tuple[figures.Array, str]:
        episode = self.episode
        lines = [f"{name} {whole_percent(self.weights[name][position])}" for name in ("IPNet", "RRPNet")]
        if episode.support_labels[position] != episode.true_support_labels[position]:
            lines.append("mislabelled")
        return episode.picture(episode.support_ids[position]), "\n".join(lines)
