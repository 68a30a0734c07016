"""Conversion of paths, arrays and other libraries' objects to images and class maps."""
