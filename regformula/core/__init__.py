"""The numerical core: arrays in, arrays out, never a frame or a formula."""
