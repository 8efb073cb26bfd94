"""A folder of images that have no labels."""

from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import NO_LABEL, Catalog
from fsl.data.folders.other_files import notes_on_other_files
from fsl.data.folders.search import walk
from fsl.errors import UserError
from fsl.images.decoding import is_image
from fsl.images.sources import FileSource


def list_folder(path: Path) -> Catalog:
    """List the images below a folder, or one image. Notes name any other files there."""
    if path.is_file():
        return Catalog.of(FileSource(path.parent), [Case.of(path.name, NO_LABEL)])
    if not path.is_dir():
        raise UserError(f"images={path} does not exist. Give a folder of images, or one image.")
    names = set(walk(path))
    ids = {name for name in names if is_image(path / name)}
    if not ids:
        raise UserError(f"images={path} holds no image that medfsl reads. Give a folder of JPEG, PNG or DICOM files.")
    cases = [Case.of(image_id, NO_LABEL) for image_id in ids]
    return Catalog.of(FileSource(path), cases, warnings=notes_on_other_files(path, names - ids))
