from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.cross_decomposition import CCA

import fsl
from fsl.explanations.activation import activation_maps, peaks_inside, subspace_heads
from fsl.explanations.structure import canonical_correlation, sparsity
from fsl.publishing import Destination
from tests import generated


@pytest.fixture(autouse=True)
def few_ranks(monkeypatch):
    """One rank is below the number of supports, one above, and one above the tiny backbone's features."""
    monkeypatch.setattr("fsl.explanations.structure.RANKS", (2, 20, 5000))


@pytest.fixture
def report_of(monkeypatch):
    """Explain an episode, and give back the report unwritten: rendering its figures is most of the work."""
    monkeypatch.setattr(Destination, "publish", lambda self, report, shows_images: report)
    return partial(fsl.explain, out="report")


@pytest.mark.parametrize("name", subspace_heads(4))
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("offset", [0, -0.2], ids=["non-negative", "signed"])
def test_a_map_peaks_where_the_classs_own_channel_fires(name, classes, offset):
    labels, places = torch.arange(classes).repeat(9), torch.arange(9 * classes) % 7
    maps = 0.3 * torch.rand(len(labels), 8, 7, 7, generator=torch.Generator().manual_seed(0)) + offset
    maps[torch.arange(len(labels)), labels, places, 6 - places] = 30
    features, masks = maps.mean(dim=(2, 3)), torch.zeros(6, 7, 7, dtype=torch.bool)
    masks[torch.arange(6), places[:6], 6 - places[:6]] = True
    masks = masks.repeat_interleave(32, dim=1).repeat_interleave(32, dim=2)
    predicted, heat = activation_maps(subspace_heads(4)[name], features[6:], labels[6:], features[:6], maps[:6])
    assert torch.equal(predicted, labels[:6])
    assert peaks_inside(heat, masks).all()
    assert not peaks_inside(heat, ~masks).any()


def test_sparsity_runs_from_equal_entries_to_a_single_one():
    assert sparsity(torch.tensor([[2.0, 2, 2, 2], [0, 0, 0, 0]])) == pytest.approx(0)
    assert sparsity(torch.tensor([[0.0, 3, 0, 0], [0, 0, 0, 0]])) == pytest.approx(1)


def test_canonical_correlation_matches_scikit_learn():
    first, second = torch.randn(2, 50, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    variates = CCA(3, tol=1e-12, max_iter=5000).fit_transform(first.numpy(), (first + second).numpy())
    expected = np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(variates[0].T, variates[1].T, strict=True)])
    assert canonical_correlation(first, first + second) == pytest.approx(expected, abs=1e-4)


# Boxes are (left, top, right, bottom) in a 64 px image. The lesion's mask leaves a margin for the maps' coarse grid.
LESION = (42, 8, 56, 22)
AROUND_THE_LESION = (35, 0, 64, 29)
# Where a map with its axes swapped would peak.
OPPOSITE_CORNER = (0, 35, 29, 64)
CENTRE = (29, 29, 35, 35)
BUSI = {"name": "busi", "root": "busi"}


def save_busi_with_lesions(mask_box):
    """Dark images with a bright lesion at the top right, in its class's colour. Normal ones have an empty mask."""
    rng = np.random.default_rng(0)
    for label, colour in {"benign": "red", "malignant": "cyan", "normal": None}.items():
        Path("busi", label).mkdir(parents=True)
        for number in range(10):
            image = Image.fromarray(rng.integers(0, 20, (64, 64, 3), dtype=np.uint8))
            mask = Image.new("1", image.size)
            if colour is not None:
                image.paste(colour, LESION)
                mask.paste(1, mask_box)
            image.save(f"busi/{label}/{label} ({number}).png")
            mask.save(f"busi/{label}/{label} ({number})_mask.png")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mask_box", "map_rate", "centre_rate"),
    [(AROUND_THE_LESION, "100.0", "0.0"), (OPPOSITE_CORNER, "0.0", "0.0"), (CENTRE, "0.0", "100.0")],
    ids=["on the lesion", "in the opposite corner", "at the centre"],
)
def test_a_peak_counts_only_where_the_mask_is(report_of, tiny_backbone, mask_box, map_rate, centre_rate):
    save_busi_with_lesions(mask_box)
    pointing = report_of(data=BUSI, backbone=tiny_backbone, episodes=2).tables[0]
    rates = dict(pointing.rows)
    assert rates.pop("Always the centre") == centre_rate
    assert rates == dict.fromkeys(["Raw features", "SVD", "NMF", "DNMF", "SCNMFS"], map_rate)


def test_explain_draws_every_figure_and_gives_no_weight_only_to_mislabelled_supports(medfsl, tiny_backbone):
    save_busi_with_lesions(AROUND_THE_LESION)
    keys = ("data=busi", "data.root=busi", f"backbone={tiny_backbone}", "episodes=2", "episode=1", "support_noise=0.2")
    assert medfsl("explain", *keys, "out=report").status == 0
    weights = pd.read_csv("report/tables/influence-weights.csv")
    assert weights["IPNet"].sum() == pytest.approx(300, abs=1)
    ignored = weights[weights["IPNet"] == 0]
    assert len(ignored) == 3
    assert not any(map(str.startswith, ignored["Support"], ignored["Class"]))
    drawn = {path.stem for path in Path("report/figures").glob("*.png")}
    assert drawn == {"supports", "class-activation-maps", "t-sne", "sparsity", "canonical-correlation"}


def test_a_checkpoint_with_a_one_pixel_map_is_explained_without_maps(report_of, isic_run):
    report = report_of(checkpoint=isic_run)
    assert "no activation maps" in " ".join(report.notes)
    assert "Class activation maps" not in [picture.title for picture in report.pictures]


@pytest.mark.slow
def test_a_network_with_layers_after_its_last_map_is_explained(report_of, tmp_path):
    save_busi_with_lesions(AROUND_THE_LESION)
    folder = generated.timm_folder(tmp_path / "network", "mobilenetv3_small_050")
    report = report_of(data=BUSI, backbone=folder, image_size=128, episodes=1, shot=2)
    assert "more layers after its last map" in " ".join(report.notes)
    assert "Class activation maps" in [picture.title for picture in report.pictures]
