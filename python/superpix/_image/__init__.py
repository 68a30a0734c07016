"""The records of images and class maps. No module here opens a file."""
