import numpy as np
import pytest
import torch
from torch import nn

from fsl.backbones.module import ModuleBackbone
from fsl.data.case import Case, Picture
from fsl.data.catalog import Catalog
from fsl.data.loading import add_digests_and_groups
from fsl.images.resize import Resize
from fsl.images.sources import ArraySource
from fsl.models.features import Embedder
from fsl.pools import mean, pool_cases

LEVELS = [0, 51, 102, 255]


class Brightness(ModuleBackbone):
    def __init__(self):
        super().__init__(nn.Identity())

    def forward(self, images):
        return images.mean(dim=(1, 2, 3))[:, None]


def catalog_of(**pictures_by_case):
    source = ArraySource({"flat": np.array([np.full((8, 8), level, np.uint8) for level in LEVELS])})
    cases = [
        Case(name, tuple(Picture(f"flat/{number}") for number in numbers), "mole")
        for name, numbers in pictures_by_case.items()
    ]
    return add_digests_and_groups(Catalog.of(source, cases))


def test_cases_of_one_picture_keep_the_very_same_features():
    features = torch.rand(3, 5)
    assert pool_cases(mean, features, [1, 1, 1]) is features


@pytest.mark.parametrize("embed", [Embedder.compute, Embedder.cached])
def test_a_case_of_several_pictures_gets_their_mean(embed):
    catalog = catalog_of(exam=[0, 1, 3], photograph=[1])
    embedder = Embedder(Brightness(), Resize(8), torch.device("cpu"))
    features = embed(embedder, catalog, np.array([0, 1, 0]))
    assert features[:, 0].tolist() == pytest.approx([0.4, 0.2, 0.4])


def test_another_pool_starts_from_the_cached_features_of_the_pictures(monkeypatch):
    catalog = catalog_of(exam=[0, 1, 3])
    rows = np.array([0])
    Embedder(Brightness(), Resize(8), torch.device("cpu")).cached(catalog, rows)
    monkeypatch.delattr(Embedder, "of_images")
    brightest = Embedder(Brightness(), Resize(8), torch.device("cpu"), pool=lambda features: features.amax(dim=0))
    assert brightest.cached(catalog, rows).item() == pytest.approx(1)


def test_cases_that_share_a_picture_are_one_group():
    source = ArraySource({"noise": np.random.default_rng(0).integers(0, 256, (4, 8, 8), np.uint8)})
    pictures = [Picture(f"noise/{number}") for number in range(4)]
    cases = [
        Case("a", (*pictures[:2],), "mole"),
        Case("b", (*pictures[1:3],), "mole"),
        Case("c", (pictures[3],), "mole"),
    ]
    assert add_digests_and_groups(Catalog.of(source, cases)).column("group") == ["a", "a", "c"]
