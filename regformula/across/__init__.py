"""What works on several models: tests between them, selection among them, and loading either kind."""
