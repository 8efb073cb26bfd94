"""What a run of BSCD-FSL's ISIC task says about itself: the task's own faults, and where the run departs from it.

Guo et al., A Broader Study of Cross-Domain Few-Shot Learning (2020), https://arxiv.org/abs/1912.07200.
"""

from fsl.config.arguments import as_arguments
from fsl.config.settings import Settings
from fsl.data.catalog import Catalog
from fsl.dotted import flatten
from fsl.errors import in_a_line
from fsl.models.checkpoint import Provenance
from fsl.models.provenance import count_trained_on
from fsl.notes import Note

PUBLISHED_KEYS = {
    "data.name": "isic2018",
    "classes": "all",
    "split": "random",
    "stage": "test",
    "way": 5,
    "query": 15,
    "query_dirichlet": None,
    "support_size": None,
    "support_noise": 0,
    "group_disjoint": False,
    "image_size": 224,
}
PUBLISHED_EPISODES = 600
MADE_FROM_ISIC = ("isic2018", "dermamnist")


def bscd_warnings(settings: Settings, provenance: Provenance, catalog: Catalog) -> list[Note]:
    """Return the notes of a run with `benchmark=bscd_isic`, and none for any other run."""
    if settings.protocol.benchmark != "bscd_isic":
        return []
    notes = []
    if departures := _departures(settings, provenance, catalog):
        message = (
            "This run is outside BSCD-FSL's protocol, so don't compare it with published figures: "
            f"{in_a_line(departures)}."
        )
        notes.append(Note("outside_benchmark", message))
    if not settings.protocol.group_disjoint:
        message = (
            "BSCD-FSL ignores lesion ids, so lesions leak between an episode's supports and its queries, which "
            "flatters the score. experiment=isic_rare3 keeps them apart."
        )
        notes.append(Note("lesions_leak", message))
    message = (
        "BSCD-FSL's rules ask for ImageNet pretraining only. If the backbone learned from other images, as DINOv2 "
        "did, say so beside the score."
    )
    notes.append(Note("imagenet_only", message))
    return notes


def _departures(settings: Settings, provenance: Provenance, catalog: Catalog) -> list[str]:
    departures = []
    # The digests find ISIC's images under another data set's name too.
    names_isic = any(stage["data"] in MADE_FROM_ISIC for stage in provenance)
    if names_isic or count_trained_on(provenance, catalog):
        departures.append("the model was trained on ISIC")

    config = flatten(settings.to_config())
    changed = {key.removesuffix(".name"): config[key] for key, value in PUBLISHED_KEYS.items() if config[key] != value}
    # More episodes measure the same accuracy, only more precisely.
    if settings.protocol.episodes < PUBLISHED_EPISODES:
        changed["episodes"] = settings.protocol.episodes
    return departures + as_arguments(changed)
