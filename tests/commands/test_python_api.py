"""The commands as Python functions: typed values in, results out."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import fsl
from fsl.heads import KNN, IPNet, PNet
from tests import generated
from tests.processes import run

QUICK = {"episodes": 10, "shot": 3}
SHORT = {"episodes": 5, "validation_episodes": 5}


def scores_of(outcome):
    return fsl.Scores.load(outcome.folder / "scores.npz").scores


class Flattens(nn.Module):
    """As people write them: `view` fails on a channels-last tensor."""

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain
        self.layer = nn.Conv2d(3, 2, kernel_size=7, stride=7)

    def forward(self, images):
        maps = self.layer(images)
        return self.gain * maps.view(len(maps), -1)


class Unregistered(PNet):
    pass


@pytest.fixture
def photos():
    for label in ("a", "b"):
        for number in range(10):
            generated.save_picture(Path("photos", label, f"{number}.png"), label)
    return {"name": "folder", "root": "photos"}


def test_a_spec_a_dictionary_and_an_instance_are_the_same_model(tiny_backbone):
    models = (fsl.Spec("knn", {"neighbours": 2}), {"name": "knn", "neighbours": 2}, KNN(neighbours=2))
    outcomes = [fsl.evaluate(model=model, backbone=tiny_backbone, **QUICK) for model in models]
    for outcome in outcomes:
        assert outcome.results["config"]["model"] == {"name": "knn", "neighbours": 2}
        assert np.array_equal(scores_of(outcome), scores_of(outcomes[0]))


def test_a_plain_module_is_evaluated_as_it_is_and_left_unchanged():
    network = Flattens().train()
    outcome = fsl.evaluate(model="pnet", backbone=network, trainer={"precision": 32}, **QUICK)
    assert network.training
    assert outcome.results["config"]["backbone"] == {"name": "object:Flattens"}
    # Only an attribute differs, so a cache or a run id that looked at the weights alone would repeat the scores.
    network.gain = 2.0
    doubled = fsl.evaluate(model="pnet", backbone=network, trainer={"precision": 32}, **QUICK)
    np.testing.assert_allclose(scores_of(doubled), 4 * scores_of(outcome), rtol=1e-4)


def test_training_an_object_warns_first_and_its_weights_can_be_loaded_into_another(caplog, monkeypatch):
    step = fsl.EpisodicModel.training_step

    def step_after_the_warning(model, batch):
        assert caplog.text.count("can't be stored by name") == 2
        return step(model, batch)

    monkeypatch.setattr(fsl.EpisodicModel, "training_step", step_after_the_warning)
    network = Flattens()
    before = network.layer.weight.clone()
    trained = fsl.train(model=Unregistered(), backbone=network, train=SHORT, **QUICK)
    assert [note.kind for note in trained.warnings].count("not_stored_by_name") == 2
    assert torch.equal(network.layer.weight, before)

    with pytest.raises(fsl.UserError, match="give such an object again"):
        fsl.evaluate(checkpoint=trained.folder)
    again = fsl.evaluate(checkpoint=trained.folder, model=Unregistered(), backbone=Flattens(), episodes=10)
    assert np.array_equal(scores_of(again), scores_of(trained))
    loaded = fsl.load_model(trained.folder, head=Unregistered(), backbone=Flattens())
    assert not torch.equal(loaded.backbone.module.layer.weight, before)


def test_an_instance_of_a_registered_class_is_stored_by_name_unless_it_was_altered():
    trained = fsl.train(model=IPNet(kernel="rbf"), backbone="conv4", train=fsl.Training(**SHORT), **QUICK)
    assert "not_stored_by_name" not in [note.kind for note in trained.warnings]
    assert fsl.load_model(trained.folder).head.kernel == "rbf"
    altered = IPNet()
    altered.extra = 1
    assert fsl.FewShotModel(altered, "conv4").head_spec.name == "object:IPNet"


def test_a_catalog_is_data(tiny_backbone):
    catalog = fsl.load_catalog("digits")
    outcomes = [
        fsl.evaluate(model="knn", backbone=tiny_backbone, data=data, way=3, **QUICK) for data in (catalog, None)
    ]
    assert np.array_equal(*map(scores_of, outcomes))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": KNN}, "can't be the class KNN"),
        ({"model": nn.Linear(1, 1)}, "an instance of fsl.Head"),
        ({"model": KNN(), "model.neighbours": 1}, "can't change an object"),
        ({"model": "knn", "backbone": nn.Flatten(2)}, r"\[N, D\] or \[N, D, h, w\]"),
        ({"shot": object()}, "can't be of type object"),
    ],
)
def test_a_wrong_kind_of_value_is_named(keys, message):
    with pytest.raises(fsl.UserError, match=message):
        fsl.evaluate(**keys)


def test_a_classifier_takes_a_module_but_refuses_to_save_what_could_not_be_loaded():
    images = [generated.picture(label, str(number)) for label in "ab" for number in range(4)]
    classifier = fsl.Classifier(fsl.Spec("ridge"), Flattens()).fit(images, list("aaaabbbb"))
    assert classifier.predict(images).tolist() == list("aaaabbbb")
    with pytest.raises(fsl.UserError, match="can't be stored by name"):
        classifier.save("kept")
    assert not Path("kept").exists()


def test_every_command_returns_its_result_and_prints_nothing(capsys, photos, tiny_backbone):
    keys = {"data": photos, "backbone": tiny_backbone}
    runs = [fsl.evaluate(model=name, **keys, **QUICK) for name in ("knn", "ridge")]
    comparison = fsl.compare(runs, out="comparison")
    assert "scores highest" in comparison.verdict[0]
    assert comparison.page.is_file()
    assert {row[0] for row in comparison.tables[0].rows} == {"knn", "ridge"}

    checked = fsl.check(**keys)
    assert checked.problems == []
    assert checked.classes["images"].tolist() == [10, 10]
    assert [note.kind for note in checked.warnings] == ["no_groups"]

    Path("mine.yaml").write_text("rows: {shot: [3, 99]}\ncolumns: {model: [knn]}")
    studied = fsl.study("mine.yaml", **keys, episodes=10)
    assert studied.folders == {("shot=3", "knn"): [runs[0].folder]}
    assert studied.failed == [("shot=99", "knn")]

    fitted = fsl.fit(**keys)
    predicted = fsl.predict(fitted.folder, "photos/b")
    assert fitted.accuracy.images == 20
    assert predicted.classes == ["a", "b"]
    assert predicted.answers.probabilities.argmax(axis=1).tolist() == [1] * 10
    assert capsys.readouterr().out == ""


def test_a_warning_has_a_kind_and_a_message_that_names_no_file(photos, tiny_backbone):
    generated.save_picture(Path("photos", "jane doe.png"), "a")
    outcome = fsl.evaluate(model="knn", backbone=tiny_backbone, data=photos, **QUICK)
    (note,) = [note for note in outcome.warnings if note.kind == "unlisted_images"]
    assert "jane" not in note.message
    assert "jane doe.png" in note
    assert outcome.results["warnings"] == outcome.warnings
    assert pickle.loads(pickle.dumps(note)).kind == note.kind


@pytest.mark.parametrize("key", ["checkpoint", "backbone"])
def test_a_run_reads_its_checkpoint_once(medfsl, isic_run, monkeypatch, key):
    loaded = []
    load = torch.load
    monkeypatch.setattr(torch, "load", lambda file, **options: loaded.append(file) or load(file, **options))
    assert medfsl("evaluate", f"{key}={isic_run}", "episodes=5").status == 0
    assert len(loaded) == 1


@pytest.mark.slow
def test_python_never_loads_the_command_line_and_predicting_never_loads_lightning(photos, tiny_backbone):
    python_first = f"""
import sys, pathlib, fsl
fsl.compare(fsl.evaluate(model="knn", backbone="{tiny_backbone}", episodes=10))
paths = sorted(pathlib.Path("photos").rglob("*.png"))
fsl.Classifier(backbone="{tiny_backbone}").fit(paths, [path.parent.name for path in paths]).save("kept")
assert not [name for name in sys.modules if name.startswith("fsl.cli")]
"""
    predicting = """
import sys, fsl
from fsl.cli.main import main
assert fsl.Classifier.load("kept").predict(["photos/b/0.png"]).tolist() == ["b"]
assert main(["predict", "classifier=kept", "images=photos"]) == 0
assert not {"lightning", "pytorch_lightning"} & set(sys.modules)
"""
    for program in (python_first, predicting):
        run(program=["-c", program])


class OwnLayer(PNet):
    def create_parameters(self, feature_size):
        self.layer = nn.Linear(feature_size, 4)

    def forward(self, support, labels, query, n_classes):
        return super().forward(self.layer(support), labels, self.layer(query), n_classes)


def test_a_heads_layers_keep_the_weights_that_it_was_given_with():
    head = OwnLayer()
    keys = {"backbone": Flattens(), **QUICK}
    with pytest.raises(fsl.UserError, match="untrained"):
        fsl.evaluate(model=head, **keys)
    head.create_parameters(32)  # At the 28 px of digits, and not at the 84 px that a model is first built for.
    nn.init.zeros_(head.layer.weight)
    assert abs(scores_of(fsl.evaluate(model=head, **keys))).max() < 1e-9
    assert not fsl.FewShotModel(head, Flattens(), image_size=28).head.layer.weight.any()
    with pytest.raises(fsl.UserError, match="don't fit this backbone's 50 features"):
        fsl.evaluate(model=head, image_size=35, **keys)


def test_unlike_objects_of_one_class_are_not_pooled_as_seeds():
    def trained(gain, seed):
        return fsl.train(model="pnet", backbone=Flattens(gain), train={"episodes": 0, "seed": seed}, **QUICK)

    assert len(fsl.compare([trained(1.0, 1), trained(1.0, 2), trained(2.0, 3)]).tables[0].rows) == 2


def test_a_catalog_can_be_split_by_class():
    keys = {"data.test_classes": ["7", "8"], "classes": "novel", "way": 2, **QUICK}
    outcome = fsl.evaluate(data=fsl.load_catalog("digits"), model=KNN(neighbours=2), backbone=Flattens(), **keys)
    assert list(outcome.results["per_class_recall"]) == ["7", "8"]
    assert "model.neighbours=2" in outcome.results["command"]
