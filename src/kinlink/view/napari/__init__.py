"""The napari plugin. ``napari.yaml`` tells napari what is here."""
