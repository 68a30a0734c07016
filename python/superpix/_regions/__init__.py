"""Label maps as regions, and the region measurements that several layers share."""
