"""Train a Conv-6 PNet on only 1,000 images of ISIC with each recipe, and test it on the rare classes."""

import argparse
from pathlib import Path

import pandas as pd

import fsl

IMAGES = 1000
RARE_CLASSES = ["AKIEC", "DF", "VASC"]
# The second run keeps the IPNet paper's recipe.
RECIPES = ("medfsl", "paper")


def small_table(root: Path) -> pd.DataFrame:
    """Return every rare image, and one image each of `IMAGES` common lesions, drawn with no regard to their class."""
    table = fsl.load_catalog("isic2018", root=root).table[["id", "label", "group"]]
    is_rare = table["label"].isin(RARE_CLASSES)
    one_per_lesion = table[~is_rare].sample(frac=1, random_state=0).drop_duplicates("group")
    common = one_per_lesion.sample(IMAGES, random_state=0)
    return pd.concat([common, table[is_rare]]).sort_index().rename(columns={"id": "image"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the ISIC 2018 folder")
    parser.add_argument("--out", type=Path, default=Path("runs/small_training_set"), help="where the runs are kept")
    parser.add_argument("--recipes", nargs="+", default=RECIPES, choices=RECIPES)
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    file = options.out / "images.csv"
    small_table(options.root).to_csv(file, index=False)
    data = fsl.Spec("table", {"root": options.root, "file": file, "test_classes": RARE_CLASSES})
    runs = []
    for recipe in options.recipes:
        out = options.out / recipe
        runs.append(fsl.train(model="pnet", data=data, classes="novel", way=2, recipe=recipe, out=out))
    print(*fsl.compare(runs=runs, out=options.out / "comparison").verdict, sep="\n")


if __name__ == "__main__":
    main()
