"""Pictures of a fit. This is the only package that imports matplotlib."""

from regformula.reporting.plots.curves import effects, mars_effects
from regformula.reporting.plots.estimates import coefficients
from regformula.reporting.plots.residuals import diagnostics
from regformula.reporting.plots.searches import mars_overview, steps
from regformula.reporting.plots.surfaces import surface

__all__ = ["coefficients", "diagnostics", "effects", "mars_effects", "mars_overview", "steps", "surface"]
