"""Summaries, plots, equations, export and storage: functions of a recipe and numbers, not of result classes."""
