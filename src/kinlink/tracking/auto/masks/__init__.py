"""The stage around ``Auto`` that reads sizes and outlines: split and merged masks, and buds."""
