"""Where the design meets the numerical core: passes over a sample, and the record of numbers that they leave."""
