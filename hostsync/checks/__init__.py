"""Facts about each host, the odd hosts out, and the expectations that the inventory sets."""
