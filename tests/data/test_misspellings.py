import pytest

from fsl.data.misspellings import misspellings


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"BCC": 194, "SCC": 22, "BBC": 1}, [("BBC", "BCC")]),
        ({"basal cell": 50, "basal-cell": 40}, [("basal-cell", "basal cell")]),
        ({"grade 1": 500, "grade 2": 2, "type I": 90, "type II": 2, "HER2+": 99, "HER2-": 2, "a": 99, "b": 1}, []),
        ({"0": 9, "1": 80, "10": 1, "1.5": 4, "15": 4}, []),
        ({"hyperkeratosis": 50, "hypokeratosis": 40}, []),
    ],
)
def test_slips_are_told_from_real_classes(sizes, expected):
    assert list(misspellings(sizes)) == expected
