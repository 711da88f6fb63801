"""R's expression language: parse, evaluate and print. Nothing here is ever handed to Python's ``eval``."""
