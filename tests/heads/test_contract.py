"""The contract of a head, and how one is called."""

import threading

import pytest
import torch

import fsl
from fsl.heads import HEADS, PNet
from fsl.heads.calling import prepared_copy
from fsl.testing import check_head

BUILT_IN = sorted(HEADS.built_ins)
FEWER_STEPS = {"tim": {"iterations": 10}, "alpha_tim": {"iterations": 10}}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_head_keeps_the_contract(name):
    check_head(HEADS.build(fsl.Spec(name, FEWER_STEPS.get(name, {}))))


class Transductive(PNet):
    def score(self, state, query):
        return super().score(state, query - query.mean(dim=1, keepdim=True) / 2)


class MixesEpisodes(PNet):
    def fit(self, support, labels, n_classes):
        return super().fit(support - support.mean(dim=(0, 1)) / 2, labels, n_classes)


class KeepsState(PNet):
    def fit(self, support, labels, n_classes):
        self.last = super().fit(support, labels, n_classes)
        return self.last

    def score(self, state, query):
        return super().score(self.last, query)


class Backwards(PNet):
    def score(self, state, query):
        return -super().score(state, query)


class NeedsTwoShots(PNet):
    def weigh(self, support, labels, members):
        return members.sum(dim=2).gather(1, labels) - 1


class ChangesInput(PNet):
    def fit(self, support, labels, n_classes):
        return super().fit(support.mul_(2), labels, n_classes)


@pytest.mark.parametrize(
    ("head", "rule"),
    [
        (Transductive, "other queries"),
        (MixesEpisodes, "other episodes"),
        (KeepsState, "left on the module"),
        (Backwards, "highest score"),
        (NeedsTwoShots, "finite"),
        (ChangesInput, "its inputs"),
    ],
)
def test_check_head_names_the_rule_that_is_broken(head, rule):
    with pytest.raises(AssertionError, match=rule):
        check_head(head())


@pytest.mark.usefixtures("own_registries")
def test_a_head_that_defines_prepare_is_refused(refused):
    @HEADS.register("prepares")
    class Prepares(PNet):
        def prepare(self, features, labels):
            self.mean = features.mean(dim=0)

    assert "learn_from_training_classes" in refused("evaluate", "model=prepares")
    with pytest.raises(fsl.UserError, match="learn_from_training_classes"):
        fsl.FewShotModel(Prepares(), "conv4")
    with pytest.raises(fsl.UserError, match="learn_from_training_classes"):
        check_head(Prepares())


def test_a_head_that_holds_a_lock_can_be_prepared():
    head = PNet()
    head.lock = threading.Lock()
    prepared = prepared_copy(head, torch.ones(2, 3), torch.tensor([0, 1]))
    assert prepared.lock is head.lock
    assert prepared.training_class_state == {}
    assert head.training_class_state is None
