"""The module's parts. Slicer would load a file beside the module as a module."""
