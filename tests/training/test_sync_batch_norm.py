"""`trainer.sync_batchnorm=true`. In eval mode, a synchronised layer runs on a CPU as plain batch norm does."""

from copy import deepcopy

import lightning
import pytest
import timm
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch import nn

import fsl
from fsl.errors import UserError
from fsl.training.sync_batch_norm import ReversibleSyncBatchNorm


@pytest.mark.parametrize("architecture", ["test_efficientnet", "test_resnet"])
def test_a_network_computes_the_same_while_it_is_synchronised_and_afterwards(architecture):
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=0)
    images = torch.randn(4, 3, 32, 32)
    for _ in range(30):  # Without fitting statistics, the features are too near 0 to differ.
        network(images)
    original = deepcopy(network.eval())
    plugin = ReversibleSyncBatchNorm()

    synchronised = plugin.apply(network).eval()
    norms = [layer for layer in synchronised.modules() if hasattr(layer, "running_mean")]
    assert {isinstance(layer, nn.SyncBatchNorm) for layer in norms} == {True}
    torch.testing.assert_close(synchronised(images), original(images))

    reverted = plugin.revert(synchronised)
    assert repr(reverted) == repr(original)
    torch.testing.assert_close(reverted(images), original(images))


def test_what_a_synchronised_layer_learns_is_kept():
    plugin = ReversibleSyncBatchNorm()
    network = plugin.apply(nn.Sequential(timm.layers.BatchNormAct2d(2))).double()  # As a move does, this copies.
    network[0].running_mean += 3
    network[0].weight.data += 1
    (layer,) = plugin.revert(network)
    assert layer.running_mean.tolist() == [3, 3]
    assert layer.weight.tolist() == [2, 2]


def test_a_layer_that_no_converter_knows_is_refused():
    class Doubling(nn.BatchNorm2d):
        def forward(self, maps):
            return 2 * super().forward(maps)

    with pytest.raises(UserError, match="would drop what Doubling adds"):
        ReversibleSyncBatchNorm().apply(nn.Sequential(Doubling(2)))


def test_a_users_own_trainer_keeps_the_activations_too(monkeypatch):
    model = fsl.EpisodicModel("pnet", nn.Sequential(timm.layers.BatchNormAct2d(3)), 28)
    model.trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", sync_batchnorm=True, logger=False)
    monkeypatch.setattr(DDPStrategy, "root_device", torch.device("cuda"))
    model.setup("fit")
    synchronised = model.trainer.strategy._layer_sync.apply(model).eval()
    assert isinstance(synchronised.backbone.module[0], nn.SyncBatchNorm)
    assert synchronised.backbone(-torch.ones(1, 3, 28, 28)).tolist() == [[0, 0, 0]]


def test_training_on_cpus_is_refused(refused):
    keys = ("trainer.accelerator=cpu", "trainer.strategy=ddp", "trainer.sync_batchnorm=true")
    assert "trainer.sync_batchnorm=true needs GPUs" in refused("train", *keys)
