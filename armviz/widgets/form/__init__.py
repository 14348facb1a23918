"""The selected layer's form, in plain ipywidgets."""
