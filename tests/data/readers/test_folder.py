from pathlib import Path

import pytest

from fsl.data.loading import load_catalog
from fsl.errors import UserError
from tests.generated import pattern, save_patterns

ROOT = Path("Photos (2)")


def rows_of(catalog, *columns):
    return catalog.table[list(columns or ("id", "label", "group"))].to_numpy().tolist()


def test_a_folder_gives_classes_patients_and_splits():
    names = ["Training/mole/p1/a.png", "Training/wart/P1/visit 2/b.png", "VAL/mole/p2/c.jpg", "test/wart/p3/d.png"]
    top = save_patterns(ROOT / "export", names)
    for junk in (".DS_Store", "test/wart/._d.png", "test/wart/Thumbs.db", "README.txt"):
        (top / junk).write_text("junk")
    catalog = load_catalog("folder", root=ROOT)
    expected = [["mole", "P1", "train"], ["wart", "P1", "train"], ["mole", "p2", "val"], ["wart", "p3", "test"]]
    assert rows_of(catalog, "label", "group", "split") == expected
    assert catalog.warnings == []
    assert not load_catalog("folder", root=ROOT, groups=False).has_groups


def test_nothing_in_a_folder_is_passed_over_silently():
    save_patterns(ROOT, ["mole/a.png", "mole/z_mask.png", "mole/p/b.png", "loose.png"])
    (ROOT / "wart").mkdir()
    (ROOT / "mole" / "raw.cr2").write_text("camera data")
    pattern(1).save(ROOT / "mole" / "no extension", "PNG")
    catalog = load_catalog("folder", root=ROOT)
    assert len(catalog) == 4
    said = "\n".join(catalog.warnings)
    for part in ("wart/", "raw.cr2", "loose.png", "look like masks", "No patient is named for 3 images"):
        assert part in said


def test_only_the_private_part_of_a_note_names_files():
    save_patterns(ROOT, ["mole/jane.png", "mole/janet_mask.png", "mole/p/b.png", "jane.png"])
    (ROOT / "jane").mkdir()
    (ROOT / "mole" / "jane.cr2").write_text("camera data")
    notes = load_catalog("folder", root=ROOT).warnings
    kinds = ["empty_class_folders", "not_images", "ungrouped_images", "possible_masks", "unlisted_images"]
    assert [note.kind for note in notes] == kinds
    for note in notes:
        assert "jane" in note
        assert "jane" not in note.message


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png"], "no images inside class folders"),
        (["train/mole/a.png", "mole/b.png"], "mixes split folders"),
        (["mole/train/a.png", "wart/test/b.png"], "would be read as patients"),
        (["mole/images/a.png", "mole/masks/a.png"], "images, masks would be read as patients. Give data.groups=false"),
        (["images/mole/a.png", "masks/mole/a.png"], "images, masks would be read as classes"),
        (["images/mole/a.png", "gt/mole/a.png"], "images, gt would be read as classes"),
        (["mole/images/a.png", "mole/gt/a.png"], "images, gt would be read as patients. Give data.groups=false"),
    ],
)
def test_an_ambiguous_folder_is_refused(names, message):
    with pytest.raises(UserError, match=message):
        load_catalog("folder", root=save_patterns(ROOT, names))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("scans/a.png", "Lung Masks/b.png"),
        ("images/a.png", "labels/a.png"),
        ("images/a.png", "liver/a.png"),
        ("images/scan.png", "GT_png/outline.png"),
        ("Images/arm.jpg", "outlines/arm_seg.png"),
        ("img/img_07.jpg", "experts/reader/gt_07.png"),
    ],
)
def test_folders_of_masks_are_left_out_with_a_note(image, mask):
    save_patterns(ROOT / "flat", [f"mole/{image}", f"mole/{mask}"])
    save_patterns(ROOT / "patients", [f"train/mole/p1/{image}", f"train/mole/p1/{mask}"])
    flat = load_catalog("folder", root=ROOT / "flat", groups=False)
    by_patient = load_catalog("folder", root=ROOT / "patients")
    assert flat.column("id") == [f"mole/{image}"]
    assert rows_of(by_patient) == [[f"train/mole/p1/{image}", "mole", "p1"]]
    assert [note.kind for note in flat.warnings + by_patient.warnings] == ["masks_left_out"] * 2


@pytest.mark.parametrize(
    ("names", "doubtful"),
    [
        (["p1/images/1.png", "p1/later/2.png"], ["p1/later/"]),
        (["ct/1.png", "liver/1.png"], ["ct/", "liver/"]),
        (["p1/1.png", "p1/liver/1.png"], ["p1/liver/"]),
        (["p1/scans/1.png", "p1/labelsTr/2.png"], ["p1/labelsTr/"]),
        (["Segal/1.png", "Maskell/2.png"], []),
        (["p1/1.png", "p2/1.png"], []),
        (["p1/images/1.png", "p2/images/1.png"], []),
    ],
)
def test_folders_that_may_hold_masks_or_other_views_are_read_with_a_note(names, doubtful):
    save_patterns(ROOT, [f"{label}/{name}" for label in ("mole", "wart") for name in names])
    catalog = load_catalog("folder", root=ROOT)
    assert len(catalog) == 4
    named = [folder for note in catalog.warnings for folder in note.private]
    assert named == [f"{label}/{folder}" for label in ("mole", "wart") for folder in doubtful]


def test_a_mask_beside_its_image_is_left_out_and_any_other_is_named_in_a_note():
    beside_their_image = ["mole/1-seg.png", "mole/1_mask_2.png"]
    alone = ["mole/2_Segmentation.png", "mole/3_gt.png", "mole/mask.png"]
    save_patterns(ROOT, [*beside_their_image, *alone, "mole/1.png", "mole/segment.png", "mole/length_gt_5.png"])
    named = {note.kind: list(note.private) for note in load_catalog("folder", root=ROOT).warnings}
    assert named == {"masks_left_out": beside_their_image, "possible_masks": alone}
