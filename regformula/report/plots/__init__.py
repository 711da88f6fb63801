"""Pictures of a fit. This is the only package that imports matplotlib."""

from regformula.report.plots.added import added
from regformula.report.plots.boxcox import power_profile
from regformula.report.plots.coefficients import coefficients
from regformula.report.plots.curves import effects
from regformula.report.plots.glm_residuals import glm_diagnostics
from regformula.report.plots.lift import lift_chart
from regformula.report.plots.mars_curves import mars_effects
from regformula.report.plots.means import intervals, means
from regformula.report.plots.residuals import diagnostics
from regformula.report.plots.searches import mars_overview, steps
from regformula.report.plots.surfaces import surface
from regformula.report.plots.waterfall import waterfall

__all__ = [
    "added",
    "coefficients",
    "diagnostics",
    "effects",
    "glm_diagnostics",
    "intervals",
    "lift_chart",
    "mars_effects",
    "mars_overview",
    "means",
    "power_profile",
    "steps",
    "surface",
    "waterfall",
]
