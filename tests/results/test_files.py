import pytest

from fsl.notes import Note
from fsl.results.files import notes_in


@pytest.mark.parametrize(
    "note",
    [
        Note("no_groups", "The data names no patients."),
        Note("small_classes", "Too small for shot=5: nevus, melanoma."),
        Note("unlisted_images", "One fault: 2 images have no row.", ["doe, jane.png", "scan: 2."]),
        Note("unlisted_images", "Not using 30 images.", [f"{number}.png" for number in range(30)]),
    ],
)
def test_a_stored_note_comes_back_with_its_kind_its_whole_message_and_its_text(note):
    (found,) = notes_in({"warnings": [str(note)], "notes": [{"kind": note.kind, "message": note.message}]})
    assert found.kind == note.kind
    assert found.message == note.message
    assert str(found) == str(note)
    assert bool(found.private) == bool(note.private)
