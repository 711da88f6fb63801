"""Simulations of every p-value, interval and verdict that the package gives.

In ``tests``, run ``python -m validity`` for all of them. ``tests/test_validity.py`` runs a quick part. To add a test
of a new feature, add a label to a study's alarms, or a study to one of the modules below.
"""

from validity import checks, dependence, families, linear

STUDIES = [*linear.STUDIES, *dependence.STUDIES, *families.STUDIES, *checks.STUDIES]
