from fsl.data.tables.row_notes import leave_out  # noqa: F401  SHIM
