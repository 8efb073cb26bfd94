"""SD-198: clinical photographs of 198 skin diseases, with no patient ids."""

from collections import Counter
from pathlib import Path

from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import read_text
from fsl.errors import UserError

# The paper's "20 largest" is a 42-way tie at 60 images, so these are the base classes of the SCAN benchmark.
TRAIN_CLASSES = (
    "Actinic_solar_Damage(Actinic_Keratosis)",
    "Actinic_solar_Damage(Pigmentation)",
    "Alopecia_Areata",
    "Basal_Cell_Carcinoma",
    "Compound_Nevus",
    "Cutaneous_Horn",
    "Dermatofibroma",
    "Dysplastic_Nevus",
    "Eczema",
    "Epidermoid_Cyst",
    "Inverse_Psoriasis",
    "Malignant_Melanoma",
    "Nevus_Incipiens",
    "Onychomycosis",
    "Perioral_Dermatitis",
    "Psoriasis",
    "Rhinophyma",
    "Sebaceous_Gland_Hyperplasia",
    "Seborrheic_Keratosis",
    "Stasis_Edema",
)
TEST_CLASSES_HAVE_FEWER_THAN = 20

LAYOUT = Layout(
    ("sd-198/classes.txt", "sd-198/images.txt", "sd-198/image_class_labels.txt", "sd-198/images/<class>/<file>"),
    "SD-198 from its authors (Sun, Yang, Sun and Wang, ECCV 2016; doi:10.1007/978-3-319-46466-4_13)",
)


@READERS.register_built_in("sd198")
def read_sd198(root: str | Path) -> Catalog:
    """Read the photographs. The test classes are the rare diseases."""
    root = LAYOUT.root(root)
    label_file = LAYOUT.require(root, "image_class_labels.txt", depth=3)
    top = label_file.parent
    class_names = _numbered_lines(LAYOUT.require(top, "classes.txt", depth=1))
    images = _numbered_lines(LAYOUT.require(top, "images.txt", depth=1))
    class_numbers = _numbered_lines(label_file)

    listing = Listing(root, LAYOUT.require(top, "images", depth=1))
    for number, image in images.items():
        class_number = class_numbers.get(number, "")
        label = class_names.get(class_number, "")
        listing.add(f"images.txt, image {number}", image, label)
    for number in sorted(class_numbers.keys() - images.keys()):
        listing.problems.append(f"{label_file.name}, image {number}: not in images.txt")

    sizes = Counter(class_names.get(number) for number in class_numbers.values())
    rare = [name for name in class_names.values() if 0 < sizes[name] < TEST_CLASSES_HAVE_FEWER_THAN]
    test_classes = [name for name in rare if name not in TRAIN_CLASSES]
    return listing.catalog(TRAIN_CLASSES, test_classes)


def _numbered_lines(path: Path) -> dict[str, str]:
    """Read lines such as `3 Acne_Vulgaris`, and return the values by their numbers."""
    values: dict[str, str] = {}
    for row, line in enumerate(read_text(path).splitlines(), start=1):
        fields = line.strip().split(maxsplit=1)
        if not fields:
            continue
        number, value = fields[0], fields[-1]
        if len(fields) != 2 or not number.isdecimal() or values.setdefault(number, value) != value:
            raise UserError(f"{path} line {row} should be a new number, a space and a value. Restore the original.")
    return values
