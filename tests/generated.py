"""Data sets in their publishers' layouts, made of noise around a colour for each class."""

import csv
import json
import os
import zlib

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from fsl.data.catalog import Catalog, Entry
from fsl.data.loading import add_digests_and_groups
from fsl.data.readers import derm7pt as derm7pt_reader
from fsl.data.readers import sd198 as sd198_reader
from fsl.images.resize import Resize
from fsl.images.sources import ArraySource

ISIC_COLUMNS = ["MEL", "NV", "BCC", "AKIEC", "BKL", "DF", "VASC"]
DERM7PT_CASES = dict(
    zip(
        (*derm7pt_reader.TRAIN_CLASSES, *derm7pt_reader.TEST_CLASSES, "melanoma"),
        (399, 102, 79, 64, 53, 45, 42, 33, 29, 28, 28, 24, 20, 17, 16, 13, 8, 6, 4, 1),
        strict=True,
    )
)
# How many classes have each number of images, apart from the 20 training classes of 60.
SD198_CLASSES_BY_SIZE = {
    10: 5, 11: 14, 12: 8, 13: 5, 14: 14, 15: 5, 16: 4, 17: 8, 18: 4, 19: 3, 20: 7, 21: 4, 22: 1, 23: 5,
    24: 5, 25: 4, 26: 3, 27: 2, 28: 2, 29: 2, 30: 3, 31: 3, 32: 1, 33: 1, 34: 3, 35: 1, 37: 3, 38: 3,
    40: 3, 41: 1, 43: 2, 44: 4, 45: 1, 47: 1, 49: 2, 50: 1, 51: 1, 52: 2, 53: 3, 55: 3, 56: 2, 57: 1,
    58: 3, 59: 3, 60: 22,
}  # fmt: skip


def picture(label, name, size=(16, 12)):
    colour = np.random.default_rng(zlib.crc32(label.encode())).uniform(40, 215, 3)
    noise = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 25, (size[1], size[0], 3))
    return Image.fromarray((colour + noise).clip(0, 255).astype(np.uint8))


def save_picture(path, label, size=(16, 12)):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(label, f"{path.parent.name}/{path.name}", size).save(path)


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def isic2018(root, images_a_class=30, kaggle=False):
    """Every third image shows the same lesion as the one before it."""
    truth, metadata = [["image", *ISIC_COLUMNS]], [["lesion_id", "image_id", "dx", "dx_type"]]
    for number in range(images_a_class * len(ISIC_COLUMNS)):
        label, within = ISIC_COLUMNS[number // images_a_class], number % images_a_class
        name = f"ISIC_{24306 + number:07}"
        folder = f"HAM10000_images_part_{number % 2 + 1}" if kaggle else "ISIC2018_Task3_Training_Input"
        save_picture(root / folder / f"{name}.jpg", label)
        truth.append([name, *(float(column == label) for column in ISIC_COLUMNS)])
        metadata.append([f"HAM_{number - (within % 3 == 2):07}", name, label.lower(), "histo"])
    if kaggle:
        write_csv(root / "HAM10000_metadata.csv", metadata)
        return root
    (root / "ISIC2018_Task3_Training_Input" / "LICENSE.txt").write_text("CC-BY-NC")
    write_csv(root / "ISIC2018_Task3_Training_GroundTruth" / "ISIC2018_Task3_Training_GroundTruth.csv", truth)
    groupings = [["image", "lesion_id", "diagnosis_confirm_type"], *([row[1], row[0], row[3]] for row in metadata[1:])]
    write_csv(root / "ISIC2018_Task3_Training_LesionGroupings.csv", groupings)
    return root


def derm7pt(root):
    """With the real class sizes, one folder in another letter case, and nine cases that name one file twice."""
    top, rows = root / "release_v0", [["case_num", "diagnosis", "clinic", "derm", "case_id"]]
    diagnoses = [name for name, cases in DERM7PT_CASES.items() for _ in range(cases)]
    for number, diagnosis in enumerate(diagnoses, start=1):
        derm = f"NEL/Nel{number:04}.jpg"
        clinic = derm if number <= 9 else f"FCL/FCL{number:04}.JPG"
        for name in {derm, clinic}:
            save_picture(top / "images" / name, diagnosis, (66, 62))
        rows.append([number, diagnosis, clinic, derm.replace("NEL/", "NEl/") if number == 20 else derm, ""])
    write_csv(top / "meta" / "meta.csv", rows)
    for offset, split in enumerate(("train", "valid", "test")):
        write_csv(top / "meta" / f"{split}_indexes.csv", [["indexes"], *zip(range(offset, len(diagnoses), 3))])
    return root


def sd198(root):
    """With the real class sizes, and names as awkward as the real ones."""
    other_sizes = [size for size, classes in SD198_CLASSES_BY_SIZE.items() for _ in range(classes)]
    sizes = dict.fromkeys(sd198_reader.TRAIN_CLASSES, 60)
    sizes |= {f"Doe's_Disease(Type-{number})": size for number, size in enumerate(other_sizes)}
    images = [(name, f"{name}/{number:06}HB.jpg") for name, size in sizes.items() for number in range(size)]
    top, class_numbers = root / "sd-198", {name: number for number, name in enumerate(sizes, start=1)}
    for name, path in images:
        save_picture(top / "images" / path, name)
    for file, values in (
        ("classes.txt", sizes),
        ("images.txt", [path for _, path in images]),
        ("image_class_labels.txt", [class_numbers[name] for name, _ in images]),
    ):
        (top / file).write_text("".join(f"{number} {value}\n" for number, value in enumerate(values, start=1)))
    return root


def catalog_of(rows, **class_split):
    """A settled catalog of distinct images, from (label, group[, split]) rows; row i has the id all/0000i."""
    pixels = np.random.default_rng(0).integers(0, 256, (len(rows), 4, 4), dtype=np.uint8)
    entries = [Entry(f"all/{index:05}", *row) for index, row in enumerate(rows)]
    return add_digests_and_groups(Catalog.of(ArraySource({"all": pixels}), entries, **class_split))


def catalog_of_sizes(sizes):
    """Novel test classes of the given sizes, with each image in a group of its own."""
    return catalog_of([(name, "") for name, size in sizes.items() for _ in range(size)], test_classes=sizes)


def medmnist(path, classes=2, sizes=(60, 20, 40), side=28, grey=False):
    """An archive in MedMNIST's layout, with `sizes` images in its three splits."""
    arrays = {}
    for split, size in zip(("train", "val", "test"), sizes, strict=True):
        labels = np.arange(size) % classes
        images = [picture(str(label), f"{split}{index}", (side, side)) for index, label in enumerate(labels)]
        arrays[f"{split}_images"] = np.stack([image.convert("L") if grey else image for image in images])
        arrays[f"{split}_labels"] = labels.astype(np.uint8)[:, None]
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)
    return path


def timm_folder(folder, architecture="test_resnet", seed=0, **arguments):
    """A tiny untrained network, saved as timm saves one."""
    torch.manual_seed(seed)
    network = timm.create_model(architecture, **arguments)
    timm.models.save_for_hf(network, str(folder), model_args=arguments or None, safe_serialization=True)
    return folder


def dinov2_folder(folder, depth=2, **arguments):
    """A shallow untrained DINOv2, with Hugging Face's config files."""
    torch.manual_seed(0)
    network = timm.create_model("vit_small_patch14_dinov2", depth=depth, img_size=56, init_values=1.0, **arguments)
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {"model_type": "dinov2", "hidden_size": 384, "image_size": 56, "num_hidden_layers": depth}
    steps = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "crop_size": {"height": 56}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    return folder


def features_of(backbone, image):
    """A backbone's features [1, D] of a PIL image, which is prepared as in a run."""
    pixels = Resize(backbone.image_size, backbone.interpolation)(image)
    with torch.no_grad():
        return backbone.eval()(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)


def pattern(seed, size=(64, 64)):
    """A smooth random picture that survives resizing and compression, and is unlike any other seed's."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def save_patterns(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pattern(zlib.crc32(os.fsencode(name))).save(root / name)
    return root


def save_dicom(path, pixels, interpretation="MONOCHROME2", **tags):
    import pydicom  # Here, so that the gpu tests run where only the core packages are installed.

    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, interpretation, 8 * pixels.itemsize)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_workbook(path, sheets):
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


PLUGIN = """
import os
import numpy as np
import torch
import fsl
from fsl.images.resize import Resize

@fsl.HEADS.register("mine")
class Mine(fsl.Head):
    def __init__(self, crash_on_rank=-1):
        super().__init__()
        self.crash_on_rank = crash_on_rank

    def learn_from_training_classes(self, features, labels):
        return {"offset": torch.tensor(1000.0 * len(labels.unique()))}

    def fit(self, support, labels, n_classes):
        assert os.environ.get("LOCAL_RANK") != str(self.crash_on_rank), "planted crash"
        weights = torch.zeros(len(support), support.shape[2], n_classes, requires_grad=True)
        loss = torch.nn.functional.cross_entropy((support @ weights).mT, labels, reduction="sum")
        return {"weights": -torch.autograd.grad(loss, weights)[0]}

    def score(self, state, query):
        offset = self.training_class_state["offset"] if self.training_class_state else 0
        return query @ state["weights"] + offset

@fsl.BACKBONES.register("colour")
class Colour(fsl.Backbone):
    pretrained = True

    def feature_map(self, images):
        return images - 0.5

@fsl.READERS.register("swatches")
def swatches():
    colours = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200], [200, 200, 0], [0, 200, 200]])
    labels = np.arange(200) % 5
    pixels = colours[labels][:, None, None] + np.random.default_rng(0).integers(0, 50, (200, 8, 8, 3))
    entries = [fsl.Entry(f"all/{index}", str(label)) for index, label in enumerate(labels)]
    return fsl.Catalog.of(fsl.ArraySource({"all": pixels.astype(np.uint8)}), entries, "012", "34")
"""
