import pytest

from fsl.data.loading import load_catalog
from fsl.results.files import read_results

pytestmark = pytest.mark.real_data


def test_the_official_breastmnist_is_recognised(real_data):
    catalog = load_catalog("breastmnist", root=real_data / "medmnist")
    assert (catalog.facts["official"], catalog.class_names) == (True, ["malignant", "normal, benign"])


@pytest.mark.parametrize("model", ["knn", "svd", "nmf", "dnmf", "scnmfs"])
def test_every_head_is_far_above_chance_on_blood_cells(medfsl, real_data, model):
    data = ("data=bloodmnist", f"data.root={real_data / 'medmnist'}", "shot=10", "query=10", "episodes=100")
    assert medfsl("evaluate", f"model={model}", *data, "stage=val", "out=run").status == 0
    results = read_results("run")
    assert (results["way"], results["weights"]) == (8, "resnet18.a1_in1k")
    assert results["accuracy"]["mean"] > 2.5 / 8
