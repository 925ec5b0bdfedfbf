"""Speech recognition: decoding, verification, forced alignment and segmentation."""
