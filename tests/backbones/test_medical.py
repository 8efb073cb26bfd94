"""The presets, their warnings and the hub. test_libraries.py has what needs open_clip or transformers."""

import json
import sys
from pathlib import Path

import pytest
import timm
import torch
from torchvision.transforms import v2

import fsl
from fsl.backbones import load_pooled, load_pretrained
from fsl.backbones.medical import ENCODERS
from fsl.errors import UserError
from fsl.models.pretraining import overlap_warnings
from tests import generated
from tests.arguments import config_of

DINOBLOOM_S = "pytorch_model_s.bin"


@pytest.mark.parametrize("name", ENCODERS)
def test_a_preset_names_its_repository_licence_and_training_sets(name):
    repository = ENCODERS[name].repository
    assert config_of(["model=auto", f"backbone={name}"])["backbone"] == {"name": name, "weights": repository}
    text = (Path(__file__).parents[2] / f"configs/backbone/{name}.yaml").read_text()
    assert "# Licence: " in text
    assert "# Trained on: " in text


@pytest.mark.parametrize(
    ("backbone", "data", "root", "image", "expected"),
    [
        (fsl.Spec("dermlip"), "dermamnist", "/d", "1.png", "ISIC archive"),
        (fsl.Spec("dermlip"), "isic2018", "/d", "1.png", "ISIC archive"),
        (fsl.Spec("dermlip"), "folder", "/d", "mole/ISIC_0024306.jpg", "ISIC archive"),
        (fsl.Spec("dermlip"), "folder", "/fascinating", "1.png", None),
        (fsl.Spec("dermlip"), "pad_ufes_20", "/d", "1.png", None),
        (fsl.Spec("dermlip", plug_in=True), "isic2018", "/d", "1.png", None),
        (fsl.Spec("dinov2", {"weights": "facebook/dinov2-small"}), "isic2018", "/d", "1.png", None),
        (fsl.Spec("pretrained", {"weights": "microsoft/rad-dino"}), "table", "/CheXpert-v1.0", "1.png", "CheXpert"),
        (fsl.Spec("dinov2_pooled", {"weights": "/models/rad-dino"}), "folder", "/ChestX-ray14", "1.png", "NIH-CXR"),
        (fsl.Spec("rad_dino"), "pneumoniamnist", "/d", "1.png", None),
        (fsl.Spec("phikon"), "folder", "/d", "a/TCGA-AA-3514.png", "TCGA"),
        (fsl.Spec("biomedclip"), "covid_ct", "/d", "1.png", "COVID-CT"),
        (fsl.Spec("dinobloom"), "folder", "/Raabin-WBC", "1.png", "13 public sets"),
    ],
)
def test_data_that_an_encoder_was_trained_on_is_known_by_its_name(backbone, data, root, image, expected):
    catalog = fsl.Catalog.of(fsl.FileSource(Path(root)), [fsl.Entry(image, "a")])
    notes = overlap_warnings(backbone, data, catalog)
    assert [expected in note.message for note in notes] == ([True] if expected else [])


def test_a_run_and_a_classifier_warn_of_the_overlap_and_keep_the_warning(medfsl, tiny_backbone, tmp_path):
    root = generated.medmnist(tmp_path / "images" / "dermamnist.npz", classes=7, sizes=(21, 14, 28)).parent
    keys = ["model=knn", "backbone=dermlip", f"backbone.weights={tiny_backbone}", "data=dermamnist"]
    keys += [f"data.root={root}", "model.neighbours=1", "image_size=32"]

    status, _, err = medfsl("evaluate", *keys, "shot=1", "query=1", "episodes=4", "out=run")
    assert status == 0, err
    assert "DermLIP was trained on Derm1M" in err, err
    assert "DermLIP was trained on Derm1M" in Path("run/results.json").read_text()

    assert medfsl("fit", *keys, "out=classifier").status == 0
    assert "pretrained_on_data" in [note.kind for note in fsl.Classifier.load("classifier").warnings_]


@pytest.mark.slow
def test_dinobloom_downloads_and_gives_the_features_of_its_authors_recipe(hub):
    theirs = timm.create_model("vit_small_patch14_dinov2", img_size=224, init_values=0.5).eval()
    torch.save(theirs.state_dict() | {"mask_token": torch.zeros(1, 384)}, hub.add("MarrLab/DinoBloom", DINOBLOOM_S))
    steps = [v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    prepare = v2.Compose([*steps, v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
    image = generated.pattern(0)

    ours = fsl.BACKBONES.build(fsl.Spec("dinobloom"))
    with torch.no_grad():
        torch.testing.assert_close(generated.features_of(ours, image), theirs(prepare(image)[None]), atol=1e-4, rtol=0)


def test_rad_dino_downloads_once_and_can_be_pooled(hub):
    folder = generated.dinov2_folder(hub.add("microsoft", "rad-dino"), depth=1)
    images = torch.rand(1, 3, 56, 56)
    expected = load_pretrained(str(folder)).eval()(images)
    torch.testing.assert_close(fsl.BACKBONES.build(fsl.Spec("rad_dino")).eval()(images), expected)

    hub.requests.clear()
    assert load_pooled("microsoft/rad-dino")(images).shape == (1, 5 * 384)
    assert not hub.requests


def test_a_timm_model_loads_from_anyones_repository(hub):
    folder = generated.timm_folder(hub.add("lab", "small"))
    images = torch.rand(1, 3, 32, 32)
    expected = load_pretrained(str(folder)).eval()(images)
    torch.testing.assert_close(load_pretrained("hf-hub:lab/small").eval()(images), expected)


def test_a_gated_model_gets_one_line_that_says_what_to_do(hub, refused):
    hub.gated.add("owkin/phikon")
    error = refused("evaluate", "model=knn", "backbone=phikon", "data=digits").splitlines()[-1]
    assert "owkin/phikon is gated. Accept its terms at https://huggingface.co/owkin/phikon, set HF_TOKEN" in error


def test_a_name_that_is_no_model_is_refused(hub, tmp_path):
    with pytest.raises(UserError, match="lab/none is not a folder, nor a public model"):
        load_pretrained("lab/none")
    hub.add("lab/empty", "README.md")
    with pytest.raises(UserError, match=r"has no config\.json or open_clip_config\.json"):
        load_pretrained("lab/empty")

    hub.requests.clear()
    (tmp_path / "models").mkdir()
    with pytest.raises(UserError, match="is not known"):
        load_pretrained("models/mistyped")
    assert not hub.requests


@pytest.mark.parametrize(
    ("library", "name", "config"),
    [("open_clip", "open_clip_config.json", {}), ("transformers", "config.json", {"model_type": "vit"})],
)
def test_a_missing_extra_is_named_before_any_weights_are_fetched(hub, monkeypatch, library, name, config):
    monkeypatch.setitem(sys.modules, library, None)
    hub.add("lab/model", name).write_text(json.dumps(config))
    with pytest.raises(UserError, match=rf'^This backbone needs {library}\. .* pip install ".\[encoders\]"$'):
        load_pretrained("lab/model")
    assert not [path for path in hub.requests if path.endswith((".safetensors", ".bin"))]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "theirs", "auto_map": {"AutoModel": "theirs.Model"}}, "needs code of its own"),
        ({"model_type": "bert"}, "is not an image encoder that medfsl reads"),
        ([], "config.json holds no settings"),
    ],
)
def test_a_model_of_another_kind_is_refused(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=message):
        load_pretrained(str(tmp_path))


def test_weights_that_hold_python_objects_are_refused(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / DINOBLOOM_S)
    with pytest.raises(UserError, match="holds Python objects"):
        load_pretrained(str(tmp_path))
