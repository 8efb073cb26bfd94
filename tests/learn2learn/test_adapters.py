import pytest
import torch

import fsl
from fsl.heads import PNet
from fsl.learn2learn.adapters import meta_dataset, split_task

pytestmark = pytest.mark.slow


@pytest.fixture
def l2l():
    return pytest.importorskip("learn2learn")


@pytest.fixture
def task(l2l):
    data = fsl.EpisodeDataModule(fsl.load_catalog("digits"), fsl.Protocol())
    images, steps = meta_dataset(data.catalog, data.partition.train, 28), l2l.data.transforms
    transforms = [steps.FusedNWaysKShots(images, 4, 7), steps.LoadData(images), steps.RemapLabels(images)]
    return l2l.data.Taskset(images, [*transforms, steps.ConsecutiveLabels(images)]).sample()


def contents(images, labels):
    return {(image.sum().item(), int(label)) for image, label in zip(images, labels, strict=True)}


def test_a_task_is_split_as_partition_task_splits_it(l2l, task):
    their_support, their_query = l2l.data.partition_task(*task, shots=3)
    ours = split_task(task, shot=3)
    assert contents(ours.support, ours.support_labels) == contents(*their_support)
    assert contents(ours.query, ours.query_labels) == contents(*their_query)
    assert ours.support.shape == (12, 3, 28, 28)


def test_pnet_matches_its_prototypical_classifier(l2l, task):
    support, labels, query, _ = split_task(task, shot=3)
    support, query = support.flatten(1).double(), query.flatten(1).double()
    expected = l2l.nn.PrototypicalClassifier(support, labels)(query)
    torch.testing.assert_close(PNet()(support[None], labels[None], query[None], 4)[0], expected)
