"""DICOM images, plans and structure sets."""
