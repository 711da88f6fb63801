"""The two fitting functions and their immutable results, which delegate to the layers beneath."""
