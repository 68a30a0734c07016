"""The pipeline from images to tables and predictions, which all interfaces share."""
