from fsl.data.patients import patient_ids, patient_numbers
from fsl.data.patients import verdict_names as case_names

__all__ = ["case_names", "patient_ids", "patient_numbers"]
