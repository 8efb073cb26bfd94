"""`model=finetune`, against easyfsl and against fine-tuning written out plainly from pixels."""

from copy import deepcopy

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

import fsl
from fsl.backbones.blocks import last_blocks
from fsl.backbones.timm_network import TimmBackbone, architecture_of
from fsl.heads import Finetune
from fsl.models.adaptation import adaptable_copy
from fsl.models.features import Embedder
from fsl.models.model import Model
from fsl.testing import check_head
from tests import generated

LABELS = torch.tensor([0, 1, 2, 0, 1, 0])
SIDE = 32
TUNING = {"iterations": 3, "backbone_learning_rate": 1e-3}


def episodes(seed, size=16):
    generator = torch.Generator().manual_seed(seed)
    support = 3 * torch.randn(2, len(LABELS), size, generator=generator)
    query = 3 * torch.randn(2, 7, size, generator=generator)
    return support, torch.stack([LABELS, LABELS.flip(0)]), query


def cosines(features, weights):
    return normalize(features, dim=1) @ normalize(weights, dim=1).T


def tuned_weights(head, embed, labels, parameters=()):
    """Return a classifier's weights, after tuning it and `parameters` to the features that `embed()` gives."""
    start = normalize(embed(), dim=1).detach()
    weights = torch.stack([start[labels == label].mean(dim=0) for label in labels.unique()]).requires_grad_()
    groups = [{"params": [weights]}, {"params": parameters, "lr": head.backbone_learning_rate}]
    optimizer = torch.optim.Adam(groups, lr=head.learning_rate)
    for _ in range(head.iterations):
        optimizer.zero_grad()
        cross_entropy(head.temperature * cosines(embed(), weights), labels).backward()
        optimizer.step()
    return weights.detach()


def naive_scores(head, backbone, support, labels, query):
    """Run the whole backbone at each step, and each query on its own."""
    backbone = deepcopy(backbone)
    parameters = list(nn.ModuleList(last_blocks(backbone, head.layers)).parameters())
    tuned_weights(head, lambda: backbone(support), labels, parameters)
    backbone.requires_grad_(False)
    features = backbone(support)
    weights = tuned_weights(head, lambda: features, labels)
    return torch.cat([cosines(backbone(image[None]), weights) for image in query])


def from_timm(name, **arguments):
    network = timm.create_model(name, num_classes=0, **arguments)
    return TimmBackbone(network, architecture_of(name, arguments, network))


def backbone_of(kind, folder):
    torch.manual_seed(0)
    small_vit = {"img_size": SIDE, "patch_size": 8, "depth": 3}
    if kind == "resnet":
        return from_timm("test_resnet", zero_init_last=False)
    if kind == "vit":
        return from_timm("test_vit", **small_vit)
    if kind == "vit_average":
        return from_timm("test_vit", **small_vit, global_pool="avg")
    if kind == "vit_query_norm":
        return from_timm("test_vit", **small_vit, qk_norm=True)
    if kind.startswith("dinov2"):
        return fsl.BACKBONES.build(fsl.Spec(kind, {"weights": str(generated.dinov2_folder(folder / "dinov2"))}))
    return fsl.BACKBONES.build(fsl.Spec(kind))


def test_it_keeps_the_contract_when_it_tunes_the_backbone():
    check_head(Finetune(iterations=3, layers=1))


@pytest.mark.parametrize("seed", range(3))
def test_the_classifier_is_tuned_as_autograd_would(seed):
    head = Finetune(learning_rate=0.01)
    support, labels, query = episodes(seed)
    for place, scores in enumerate(head(support, labels, query, 3)):
        weights = tuned_weights(head, support[place].clone, labels[place])
        torch.testing.assert_close(scores, cosines(query[place], weights), atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "temperature", "unit_length"), [(1e-4, 1.0, False), (1e-2, 10.0, False), (1e-3, 10.0, True)]
)
def test_it_gives_easyfsls_scores(rate, temperature, unit_length):
    methods = pytest.importorskip("easyfsl.methods")
    peer = methods.Finetune(
        fine_tuning_lr=rate, temperature=temperature, feature_normalization=2 if unit_length else None
    )
    head = Finetune(peer.fine_tuning_steps, rate, temperature, unit_length)
    support, labels, query = episodes(seed=0, size=512)
    for place, scores in enumerate(head(support, labels, query, 3)):
        peer.process_support_set(support[place], labels[place])
        torch.testing.assert_close(scores, peer(query[place]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "layers", "is_cut"),
    [
        ("conv4", 1, True),
        ("resnet", 2, True),
        ("vit", 1, True),
        pytest.param("conv6", 6, True, marks=pytest.mark.slow),
        pytest.param("mddnet", 2, True, marks=pytest.mark.slow),
        pytest.param("vit_average", 2, True, marks=pytest.mark.slow),
        pytest.param("vit_query_norm", 1, True, marks=pytest.mark.slow),
        pytest.param("dinov2", 2, True, marks=pytest.mark.slow),
        pytest.param("dinov2_pooled", 1, False, marks=pytest.mark.slow),
    ],
)
def test_tuning_the_last_blocks_in_parts_equals_tuning_them_from_pixels(kind, layers, is_cut, tmp_path, monkeypatch):
    monkeypatch.setattr("fsl.heads.finetune.INPUT_FLOATS_PER_PART", 2**12)
    head = Finetune(layers=layers, iterations=3, backbone_learning_rate=1e-4)
    model = Model(head, backbone_of(kind, tmp_path), 28 if "dinov2" in kind else SIDE).eval()
    whole, part, front = adaptable_copy(head, Embedder(model.backbone, model.resize, torch.device("cpu")))
    assert (front is not None) == is_cut

    # Adam magnifies the rounding in a gradient that is nearly zero, so the two ways are compared in float64.
    backbone = model.backbone.double()
    whole.double()
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    support, query = torch.rand(9, 3, model.image_size, model.image_size).double().split([6, 3])
    with torch.no_grad():
        inputs = front.backbone(support) if is_cut else support
        untuned = head(backbone(support)[None], LABELS[None], backbone(query)[None], 3)[0]
    head.adapt_backbone(part, inputs, LABELS, 3)
    scores = head(whole(support)[None], LABELS[None], whole(query)[None], 3)[0]

    expected = naive_scores(head, backbone, support, LABELS, query)
    assert (scores - expected).abs().max() < 1e-3 * (untuned - expected).abs().max()


@pytest.mark.slow
def test_a_run_scores_as_from_pixels_however_few_activations_it_keeps(tiny_backbone, monkeypatch):
    def scores(name, layers=1):
        keys = {"episodes": 2, "way": 2, "shot": 2, "query": 2, "support_augment": 1, "trainer": {"precision": 32}}
        run = fsl.evaluate(model=Finetune(layers=layers, **TUNING), backbone=tiny_backbone, out=name, **keys)
        return fsl.Scores.load(run.folder / "scores.npz").scores

    kept = scores("kept")
    effect_of_tuning = np.abs(kept - scores("frozen", layers=0)).max()
    assert effect_of_tuning > 1e-3
    monkeypatch.setattr("fsl.models.activations.MAX_BYTES_KEPT", 0)
    np.testing.assert_array_equal(scores("none_kept"), kept)
    monkeypatch.setattr("fsl.models.adaptation.cut_before", lambda *arguments: None)
    np.testing.assert_allclose(scores("from_pixels"), kept, atol=effect_of_tuning / 100, rtol=0)


def test_a_classifier_keeps_its_tuned_last_block_and_all_else_as_it_was(tiny_backbone):
    labels = list("ab" * 3)
    images = [generated.picture(label, str(number)) for number, label in enumerate(labels)]
    fitted = fsl.Classifier({"name": "finetune", "layers": 1, **TUNING}, tiny_backbone).fit(images, labels)
    fitted.save("kept")
    loaded = fsl.Classifier.load("kept")
    np.testing.assert_array_equal(loaded.predict_proba(images), fitted.predict_proba(images))

    before = Model("pnet", tiny_backbone).backbone.state_dict()
    after = loaded._fitted.model.backbone.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert all(name.startswith("network.layer4.") for name in changed)
    assert not any("running" in name for name in changed)


def test_a_backbone_with_too_few_blocks_or_none_is_refused(refused, tiny_backbone):
    message = refused("evaluate", "model=finetune", "model.layers=5", f"backbone={tiny_backbone}")
    assert "has 4 blocks. Give 4 or fewer" in message
    with pytest.raises(fsl.UserError, match="none can be found"):
        Model(Finetune(layers=1), nn.Conv2d(3, 4, 3))


@pytest.mark.parametrize(
    "key", ["layers=-1", "layers=0.5", "iterations=0", "learning_rate=0", "temperature=1e9", "unit_length=2"]
)
def test_absurd_settings_are_refused(key, refused):
    assert f"model.{key.partition('=')[0]}=" in refused("evaluate", "model=finetune", f"model.{key}")


def test_tuning_that_diverges_is_reported():
    support, labels, query = episodes(seed=0)
    with pytest.raises(fsl.UserError, match=r"classifier diverged.*model\.learning_rate"):
        Finetune(learning_rate=100, iterations=2, temperature=100)(support + 20, labels, query, 3)


@pytest.mark.parametrize("offset", [20, 200], ids=["the loss rises", "the loss began as that of guessing"])
def test_tuning_that_kills_the_relus_is_reported(offset):
    support = episodes(seed=0)[0][0] + offset
    torch.manual_seed(0)
    backbone = nn.Sequential(nn.Linear(16, 8), nn.ReLU())
    with pytest.raises(fsl.UserError, match=r"backbone diverged.*model\.backbone_learning_rate"):
        Finetune(layers=1, backbone_learning_rate=0.02).adapt_backbone(backbone, support, LABELS, 3)
    # With one ReLU alive, every image has the same direction, and so the same finite scores.
    assert backbone(support).any(dim=0).sum() <= 1
