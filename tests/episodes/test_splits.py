from dataclasses import replace

import numpy as np
import pytest

from fsl.episodes.protocol import Protocol
from fsl.episodes.splits import partition
from fsl.errors import UserError
from tests.generated import catalog_of


@pytest.fixture(scope="module")
def catalog():
    sizes = {"a": 40, "b": 20, "small": 3, "x": 10, "y": 10}
    rows = [(label, f"{label}{group}") for label, groups in sizes.items() for group in range(groups) for _ in range(2)]
    return catalog_of(rows, train_classes=["a", "b", "small"], test_classes=["x", "y"])


def values(catalog, column, rows):
    return set(catalog.column(column, rows))


def test_validation_queries_are_15_percent_of_each_training_class_groups(catalog):
    parts = partition(catalog, Protocol("novel"))
    held_out = values(catalog, "group", parts.val.query)
    assert sorted(group[0] for group in held_out) == ["a"] * 6 + ["b"] * 3
    assert not held_out & values(catalog, "group", parts.train)
    assert np.array_equal(parts.val.support, parts.train)
    assert values(catalog, "label", parts.train) == {"a", "b", "small"}
    assert values(catalog, "label", parts.test.query) == {"x", "y"}


def test_chosen_classes_replace_the_data_sets_own(catalog):
    parts = partition(catalog, Protocol("novel", test_classes=("a", "x"), val_classes=("b", "y")))
    assert values(catalog, "label", parts.train) == {"small"}
    assert values(catalog, "label", parts.val.query) == {"b", "y"}
    assert values(catalog, "label", parts.test.support) == {"a", "x"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test_classes": ("x", "smal")}, "no class smal. Did you mean small"),
        ({"train_classes": ("a", "x")}, "x can't be among both the training and the test"),
        ({"split": "random"}, "needs classes=all"),
        ({"classes": "all", "test_classes": ("x",)}, "need classes=novel"),
    ],
)
def test_contradictory_choices_are_refused(catalog, keys, message):
    with pytest.raises(UserError, match=message):
        partition(catalog, Protocol(**{"classes": "novel"} | keys))


def test_the_seeded_split_is_group_disjoint_and_ignores_the_episode_seed(catalog):
    protocol = Protocol("all")
    parts = partition(catalog, protocol)
    train, val, test = (values(catalog, "group", rows) for rows in (parts.train, parts.val.query, parts.test.query))
    assert len(train | val | test) == 83
    assert len(train) + len(val) + len(test) == 83
    assert not test & values(catalog, "group", parts.test.support)
    assert np.array_equal(parts.test.query, partition(catalog, replace(protocol, seed=5)).test.query)
    assert not np.array_equal(parts.test.query, partition(catalog, replace(protocol, split_seed=5)).test.query)


def test_a_patient_with_held_out_images_is_not_trained_on():
    catalog = catalog_of([("a", "p", "train"), ("a", "q", "train"), ("a", "r", "val"), ("b", "p", "test")])
    parts = partition(catalog, Protocol("all"))
    assert parts.train.tolist() == [1]
    assert parts.test.support.tolist() == [1]
    assert "Left 1 image out" in parts.warnings[0]
    assert parts.warnings[0].kind == "groups_span_splits"
