import numpy as np
import pytest

from fsl.errors import UserError
from fsl.images.sources import ListSource


@pytest.mark.parametrize(
    ("shape", "count"),
    [((20, 30), 1), ((20, 30, 1), 1), ((20, 30, 3), 1), ((20, 30, 4), 1), ((5, 20, 30), 5), ((3, 20, 30, 3), 3)],
)
def test_an_array_is_one_picture_unless_it_is_a_stack(shape, count):
    source = ListSource.of(np.zeros(shape, np.uint8))
    assert [source.open(image_id).size for image_id in source.images] == [(30, 20)] * count


def test_three_planes_could_be_either():
    with pytest.raises(UserError, match="one colour picture or three grey ones"):
        ListSource.of(np.zeros((3, 20, 30), np.uint8))
