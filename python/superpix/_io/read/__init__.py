"""Readers of images, volumes, videos and annotations."""
