from fsl.data.folders.to_classify import list_folder  # SHIM
from fsl.data.readers.table import list_table

__all__ = ["list_folder", "list_table"]
