"""NRRD and MetaImage: a text header, and then numbers along any axes."""
