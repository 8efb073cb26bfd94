"""The supervised strategies, the keys of a recipe, and which recipe a run gets."""

import math
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from lightning import Callback
from torch.nn.functional import cosine_similarity, cross_entropy
from torchvision.transforms.v2 import functional as reference

import fsl
from fsl.backbones import Conv4, MDDNet
from fsl.backbones.kernels import folding
from fsl.config.request import Request
from fsl.episodes.randomness import stream
from fsl.images.resize import Resize
from fsl.models.augment import draw_jitter, recolour, warp
from fsl.models.checkpoint import read_checkpoint
from fsl.models.ranks import Share
from fsl.results.files import read_results
from fsl.training.strategies import build_strategy
from fsl.training.strategies.episodic import episode_loss, episodic_step
from fsl.training.strategies.supervised import contrastive_loss
from tests.training.test_episodic import trainer

OURS = fsl.Training(
    strategy="supervised",
    episodes=12,
    way=2,
    shot=2,
    query=2,
    batch_size=2,
    optimizer="adamw",
    weight_decay=0.05,
    schedule="cosine",
    label_smoothing=0.1,
    augment=fsl.Augmentation(shift=0.1, colour=0.1),
    validate_every=4,
    validation_episodes=2,
)


@pytest.fixture(scope="module")
def catalog(isic_root):
    return fsl.load_catalog("isic2018", root=isic_root)


def data_of(catalog, training):
    return fsl.EpisodeDataModule(catalog, fsl.Protocol("novel", way=2, episodes=2), training)


def model_of(training):
    torch.manual_seed(0)
    return fsl.EpisodicModel("ipnet", "conv4", image_size=28, training=training)


def steps_of(catalog, training, epoch=0):
    data = data_of(catalog, training)
    return list(build_strategy(training).batches(data.train_sampler, data.decode(Resize(28)), lambda: epoch))


@pytest.mark.parametrize(
    ("keys", "strategy", "optimizer", "has_note"),
    [
        ({}, "supervised", "adamw", False),
        ({"train.episodes": 9, "train.augment": False}, "supervised", "adamw", False),
        ({"train.learning_rate": 0.1}, "supervised", "adamw", True),
        ({"train.optimizer": "adamw", "train.batch_size": 4}, "supervised", "adamw", False),
        ({"train.optimizer": "adamw", "train.strategy": "auto"}, "supervised", "adamw", False),
        ({"train.shot": 10}, "episodic", "sgd", True),
        ({"train.momentum": 0.5}, "episodic", "sgd", True),
        ({"train.optimizer": "adam"}, "episodic", "adam", True),
        ({"train.strategy": "pretrain_episodic", "train.shot": 3}, "pretrain_episodic", "adamw", False),
        ({"train.strategy": "episodic"}, "episodic", "sgd", False),
        ({"experiment": "ipnet_paper"}, "episodic", "sgd", False),
        ({"experiment": "omniglot_pnet"}, "episodic", "adam", False),
        ({"backbone": "resnet18"}, "episodic", "sgd", False),
        ({"train": fsl.Training()}, "episodic", "sgd", False),
    ],
)
def test_which_recipe_a_run_gets(keys, strategy, optimizer, has_note):
    request = Request.of(keys)
    train = request.settings().train
    assert (train.strategy, train.optimizer, request.recipe_note() is not None) == (strategy, optimizer, has_note)


@pytest.mark.parametrize(
    ("keys", "weights"),
    [
        ({}, "resnet18.tv_in1k"),
        ({"model": "nmf"}, "resnet18.tv_in1k"),
        ({"backbone": "resnet18"}, "resnet18.a1_in1k"),
        ({"model": "ridge"}, "facebook/dinov2-small"),
    ],
)
def test_the_subspace_papers_experiments_use_its_weights_unless_told_otherwise(keys, weights):
    assert Request.of({"experiment": "subspace_10shot", **keys}).settings().backbone.kwargs["weights"] == weights


def test_results_and_tables_name_the_recipe(medfsl):
    short = ("train", "backbone=conv4", "train.episodes=2", "train.validation_episodes=1", "episodes=5")
    ours = medfsl(*short, "out=ours").out
    papers = medfsl(*short, "train.strategy=episodic", "out=papers").out
    assert "Trained by the supervised recipe (not the IPNet paper's)" in ours
    assert "Trained by the IPNet paper's recipe" in papers
    assert "model=auto" in ours.splitlines()[-1]
    assert "model=auto" not in medfsl("evaluate", "checkpoint=ours", "episodes=5").out
    assert [read_results(each)["recipe"] for each in ("ours", "papers")] == ["supervised", "paper"]
    assert medfsl("train", *short[2:], "checkpoint=ours", "out=both").status == 0
    assert read_results("both")["recipe"] == "episodic"
    assert medfsl("compare", "runs=[ours,papers]", "out=report").status == 0
    page = Path("report/report.html").read_text()
    assert "ipnet (supervised recipe)" in page
    assert "ipnet (paper recipe)" in page


@pytest.mark.parametrize(
    ("keys", "normalise"),
    [
        ({}, "sum"),
        ({"backbone": "resnet18"}, "sum"),
        ({"experiment": "ipnet_paper"}, "minmax"),
        ({"train.shot": 5}, "minmax"),
        ({"train.strategy": "episodic", "model.normalise": "sum"}, "sum"),
    ],
)
def test_ipnet_keeps_min_max_in_the_papers_recipe(keys, normalise):
    assert Request.of(keys).settings().model.kwargs["normalise"] == normalise


def test_a_data_sets_own_keys_win_over_the_recipe():
    assert not Request.of({"data": "digits"}).settings().train.augment.flips


@pytest.mark.parametrize("change", [{}, {"contrastive": 1}, {"strategy": "pretrain_episodic"}])
def test_every_strategy_sees_its_episodes_worth_of_images(catalog, change):
    training = replace(OURS, episodes=11, validate_every=11, **change)
    assert sum(len(step.images()) for step in steps_of(catalog, training)) == 11 * 2 * (2 + 2)


def test_pretraining_gives_way_to_episodes(catalog):
    training = replace(OURS, strategy="pretrain_episodic", episodes=8, validate_every=8)
    assert [step.holds_episodes for step in steps_of(catalog, training)] == [False, False, False, True]


def test_steps_are_balanced_or_follow_the_groups(catalog):
    training = replace(OURS, episodes=400, batch_size=400, validate_every=400)
    groups = [len(each.groups) for each in data_of(catalog, training).train_sampler.classes]
    for balance, shares in ((True, [1 / 4] * 4), (False, [count / sum(groups) for count in groups])):
        (step,) = steps_of(catalog, replace(training, balance_classes=balance))
        counts = Counter(step.image_classes.flatten().tolist())
        assert [counts[number] / 3200 for number in range(4)] == pytest.approx(shares, abs=0.025)


def test_ranks_share_a_steps_images_and_keep_both_views_together(catalog, monkeypatch):
    training = replace(OURS, contrastive=1)
    whole = steps_of(catalog, training)[0]
    parts = []
    for rank in range(3):
        monkeypatch.setattr(Share, "current", lambda rank=rank: Share(rank, 3))
        parts.append(steps_of(catalog, training)[0])
    by_view = torch.cat([part.images().unflatten(0, (2, -1)) for part in parts], dim=1)
    torch.testing.assert_close(by_view.flatten(0, 1), whole.images())
    assert [part.weight for part in parts] == [9 / 8, 9 / 8, 6 / 8]
    assert torch.equal(*whole.pixels[0].chunk(2))
    assert not torch.equal(*whole.images().chunk(2))


@pytest.mark.parametrize("change", [{"contrastive": 1}, {"strategy": "pretrain_episodic"}])
def test_a_resumed_run_equals_an_unbroken_one(catalog, change):
    training = replace(OURS, **change)
    unbroken = model_of(training)
    trainer(max_epochs=3).fit(unbroken, data_of(catalog, training))
    first_part = trainer(max_epochs=1)
    first_part.fit(model_of(training), data_of(catalog, training))
    first_part.save_checkpoint("part.ckpt")
    resumed = model_of(training)
    trainer(max_epochs=3).fit(resumed, data_of(catalog, training), ckpt_path="part.ckpt", weights_only=True)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


def test_the_learning_rate_warms_up_and_falls(catalog):
    rates = []

    class Record(Callback):
        def on_before_optimizer_step(self, trainer, model, optimizer):
            rates.append({group["lr"] for group in optimizer.param_groups}.pop() / 0.003)

    training = replace(OURS, episodes=40, validate_every=40)
    trainer(max_epochs=1, callbacks=[Record()]).fit(model_of(training), data_of(catalog, training))
    assert rates[:3] == pytest.approx([0.2575, 0.7525, 0.998], abs=0.001)
    assert (rates[2:], rates[-1]) == (sorted(rates[2:], reverse=True), pytest.approx(0.012, abs=0.001))


def test_smoothing_in_episodes_is_torchs(catalog):
    training = replace(OURS, strategy="episodic", optimizer="sgd")
    model = model_of(training)
    step = steps_of(catalog, training)[0]
    scores = episode_loss(model, step).scores
    expected = cross_entropy(scores.flatten(0, 1), step.query_labels.flatten(), label_smoothing=0.1)
    torch.testing.assert_close(episodic_step(model, step, training).loss, expected)


def test_the_contrastive_loss_is_the_papers_sum():
    views = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))

    def affinity(first, second):
        return math.exp(cosine_similarity(views[first], views[second], dim=0) / 0.2)

    terms = [affinity(i, (i + 3) % 6) / sum(affinity(i, k) for k in range(6) if k != i) for i in range(6)]
    assert float(contrastive_loss(views)) == pytest.approx(-sum(map(math.log, terms)) / 6, rel=1e-5)


def test_a_shift_moves_the_picture_by_at_most_its_share():
    images = torch.rand(1, 3, 20, 20)
    moved = warp(images, torch.eye(2)[None], torch.tensor([[0.2, -0.1]]))
    torch.testing.assert_close(moved[..., 1:, :-2], images[..., :-1, 2:], atol=1e-5, rtol=0)
    shifts = draw_jitter(500, fsl.Augmentation(shift=0.1), stream(0))[:, :2]
    assert (shifts.min(), shifts.max()) == pytest.approx((-0.2, 0.2), abs=0.005)


def test_brightness_and_contrast_are_torchvisions_on_grey():
    images = (0.3 + 0.3 * torch.rand(1, 1, 8, 8)).repeat(1, 3, 1, 1)
    expected = reference.adjust_contrast(reference.adjust_brightness(images, 1.2), 0.7)
    torch.testing.assert_close(recolour(images, torch.tensor([[1, 1, 1, 1.2, 0.7, 1.5]])), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("pixels_kept", [0, 10**9])
def test_folding_batch_norm_changes_no_result_gradient_or_statistic(monkeypatch, pixels_kept):
    monkeypatch.setattr(folding, "PIXELS_PER_PART", 3 * 29**2)
    monkeypatch.setattr(folding, "MAX_PIXELS_KEPT", pixels_kept)
    torch.manual_seed(0)
    plain = Conv4().blocks[0]
    torch.nn.init.normal_(plain.norm.weight)  # A negative scale turns the maximum into the minimum.
    torch.nn.init.normal_(plain.norm.bias)
    folded = deepcopy(plain)
    images = torch.rand(7, 3, 29, 29)
    target = torch.randn(7, 64, 14, 14)
    results = []
    for block, maps in ((plain, plain(images)), (folded, folding.folded_block(folded.conv, folded.norm, images))):
        gradients = torch.autograd.grad((maps * target).mean(), list(block.parameters()))
        results.append([maps, *gradients, *block.buffers()])
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("size", [28, 42])
def test_mddnets_features_ignore_a_quarter_turn_and_a_mirror(size):
    torch.manual_seed(0)
    network = MDDNet(width=2)
    images = torch.rand(3, 3, size, size)
    features = network(images)
    for changed in (images.rot90(1, (2, 3)), images.flip(2), images.flip(3), images.mT):
        torch.testing.assert_close(network(changed), features, atol=1e-3, rtol=1e-3)
    assert (network(images.roll(5, dims=2)) - features).abs().max() > 0.05


def test_a_strategy_that_cannot_work_is_refused_before_any_image_is_decoded(refused, isic_root, empty_cache):
    isic = ("train", "data=isic2018", f"data.root={isic_root}")
    assert "add a class" in refused(*isic, "data.train_classes=[NV]")
    assert "passes gradients" in refused(*isic, "model=knn", "backbone=conv4", "train.strategy=pretrain_episodic")
    assert "does nothing in episodes" in refused(*isic, "train.strategy=episodic", "train.contrastive=1")
    assert not list(empty_cache.glob("images*/**/*.npy"))


@pytest.mark.usefixtures("own_registries")
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(medfsl):
    @fsl.STRATEGIES.register("diverges")
    class Diverges(fsl.Strategy):
        def step(self, model, batch):
            loss = model(batch.images()).mean()
            return loss * (math.nan if model.global_step == 2 else 1), loss.detach()

    keys = ("train.strategy=diverges", "train.batch_size=1", "train.validate_every=2", "train.validation_episodes=2")
    status, _, err = medfsl("train", "backbone=conv4", *keys, "out=out")
    assert (status, "NaN or infinite at step 3" in err, Path("out/results.json").exists()) == (2, True, False)
    assert all(value.isfinite().all() for value in read_checkpoint("out/last.ckpt").content["state_dict"].values())


@pytest.mark.parametrize("training", [OURS, fsl.Training(episodes=5, shot=2, query=2, validation_episodes=2)])
def test_a_subclass_that_overrides_forward_trains(catalog, training):
    sizes = []

    class Mine(fsl.EpisodicModel):
        def forward(self, images):
            sizes.append(len(images))
            return super().forward(images)

    trainer(max_epochs=1).fit(Mine("pnet", "conv4", 28, training), data_of(catalog, training))
    assert training.batch_size * 8 in sizes


def test_a_conv_net_folds_only_where_that_is_allowed(monkeypatch):
    calls = []
    monkeypatch.setattr("fsl.backbones.conv.folded_block", lambda *args: calls.append(1) or folding.folded_block(*args))
    network, images = Conv4(), torch.rand(4, 3, 28, 28)
    plain = network(images)
    with folding.folding_allowed():
        torch.testing.assert_close(network(images), plain, atol=1e-3, rtol=1e-3)
    assert len(calls) == 1


@pytest.mark.usefixtures("own_registries")
def test_a_users_file_that_spells_out_sgd_keeps_the_papers_recipe():
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/plug_in.py").touch()
    Path("mine/experiment/spelt_out.yaml").write_text("# @package _global_\ntrain: {optimizer: sgd}\n")
    request = Request.of({"plugins": "mine/plug_in.py", "experiment": "spelt_out"})
    assert (request.settings().train.strategy, request.recipe_note().kind) == ("episodic", "papers_recipe")


def test_turning_off_each_released_kind_of_augmentation_leaves_none():
    train = Request.of({"train.augment": {"rotation": 0, "scale": 0, "flips": False}}).settings().train
    assert (train.strategy, train.augment) == ("supervised", fsl.Augmentation(0, 0, False))


@pytest.mark.parametrize(("optimizer", "decay"), [("adamw", 0.05), ("adam", 0), ("sgd", 0)])
def test_only_adamw_decays_weights_unasked(optimizer, decay):
    training = Request.of({"train.strategy": "supervised", "train.optimizer": optimizer}).settings().train
    assert model_of(training).configure_optimizers().param_groups[0]["weight_decay"] == decay


@pytest.mark.parametrize("change", [{"strategy": "episodic"}, {"contrastive": 0.2}])
def test_a_model_and_a_data_module_that_disagree_are_refused(catalog, change):
    with pytest.raises(fsl.UserError, match="the same Training"):
        trainer(max_epochs=1).fit(model_of(replace(OURS, **change)), data_of(catalog, OURS))
