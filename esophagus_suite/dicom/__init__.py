"""Reading and writing DICOM: CT series and RT structure sets."""
