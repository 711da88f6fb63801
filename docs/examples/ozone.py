"""A whole regression analysis of the Los Angeles ozone data: ols, anova, step and mars.

It prints its tables and saves its figures:

    python docs/examples/ozone.py [folder]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import regformula as rf

TEXTBOOK_FORMULA = "O3 ~ h(temp - 58) + h(temp - 68) + h(234 - ibt) + h(wind - 7):h(200 - vis)"
TEXTBOOK_COEFFICIENTS = [5.2, 0.93, -0.64, -0.046, -0.016]


def section(title: str, *parts: object) -> None:
    print(f"\n{title}\n{'=' * len(title)}", *parts, sep="\n\n", end="\n\n")


def save(figure: Figure, folder: Path, name: str) -> None:
    figure.savefig(folder / f"{name}.png", dpi=80)
    plt.close(figure)


def line_and_hinge(folder: Path) -> dict:
    trees = rf.datasets.load("trees")
    line = rf.ols("Volume ~ Girth", trees)
    hinge = rf.mars("Volume ~ Girth", trees, max_knots=1, prune="none")
    section("1. Cherry trees: a straight line, then a hinge at the median girth", line.equation(), hinge.equation())

    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    line.plot_effects(ax=panels[0])  # with one predictor, the partial residuals are the data themselves
    hinge.plot_effects(ax=panels[1], alpha=None)  # its band is of new trees, and would not compare with the line's
    for ax, fit, name in zip(panels, (line, hinge), ("A straight line", "Two hinges"), strict=True):
        ax.set_title(f"{name}: R² {fit.rsquared:.3f}")
    save(figure, folder, "trees")
    return {"line": line, "hinge": hinge}


def linear_models(ozone: pd.DataFrame, folder: Path) -> dict:
    small = rf.ols("O3 ~ temp + ibt", ozone)
    full = small.update(". ~ . + wind*vis")
    test = rf.anova(small, full)
    section("2. Ozone: a linear model", full)
    section("3. Do wind and visibility add to the two temperatures?", test)
    save(full.plot(), folder, "diagnostics")

    everything = rf.ols("O3 ~ .", ozone)
    aic, bic = rf.step(everything), rf.step(everything, criterion="bic")
    section("4. Stepwise selection from all nine variables", aic.steps, aic.formula, bic.steps, bic.formula)
    save(bic.plot_steps(), folder, "steps")
    return {"full": full, "test": test, "aic": aic, "bic": bic}


def adaptive_models(ozone: pd.DataFrame, folder: Path) -> dict:
    found = rf.mars("O3 ~ .", ozone, degree=2)
    section("5. The model that mars finds by itself", found, found.equation())
    save(found.plot(), folder, "mars")
    save(found.plot_effects(), folder, "effects")

    refitted = rf.ols(TEXTBOOK_FORMULA, ozone)
    errors = ozone["O3"] - refitted.design_matrix() @ TEXTBOOK_COEFFICIENTS
    printed = 1 - (errors**2).sum() / refitted.centered_tss
    coefficients = {
        "as printed": pd.Series(TEXTBOOK_COEFFICIENTS, refitted.params.index),
        "refitted": refitted.params,
        "mars": found.params,
    }
    three = pd.concat(coefficients, axis=1, sort=False)
    three.loc["R²"] = [printed, refitted.rsquared, found.rsquared]
    section(
        "6. The textbook's equation as printed, its terms refitted, and the model of mars",
        three.to_string(na_rep="", float_format="{:.4g}".format),
        "The textbook's coefficients are not a least-squares fit to these 330 days: as printed, its equation\n"
        f"has R² {printed:.4f}. Refitting its four terms gives {refitted.rsquared:.4f}. "
        f"With terms of its own, mars reaches {found.rsquared:.4f}.",
    )

    figure = plt.figure(figsize=(11, 4.6), layout="constrained")
    perspective = figure.add_subplot(1, 2, 1, projection="3d")
    perspective.view_init(elev=22, azim=-35)
    perspective.set_box_aspect(None, zoom=0.9)
    for ax in (perspective, figure.add_subplot(1, 2, 2)):
        refitted.plot_surface("wind", "vis", ax=ax)
    figure.suptitle("The textbook's terms, refitted: wind matters only when visibility is low")
    save(figure, folder, "surface")
    return {"found": found, "refitted": refitted, "three": three}


def cross_validate(fits: dict) -> dict:
    table = rf.compare(*fits.values(), cv=10, names=list(fits))
    errors = table.loc[["R²", "CV RMSE"]].T
    errors.insert(0, "terms", [len(fit.terms) for fit in fits.values()])
    section(
        "7. Errors on days that the model has not seen (10-fold cross-validation)",
        errors.to_string(float_format="{:.4f}".format),
        "step and mars repeat their search in every fold. The textbook's knots are taken as given, which\n"
        f"flatters them if they were chosen on these days. Lowest error: {errors.index[np.argmin(errors['CV RMSE'])]}.",
    )
    return {"errors": errors}


def main(folder: Path) -> dict:
    """Run the analysis, and return its fits and tables by name."""
    folder.mkdir(parents=True, exist_ok=True)
    ozone = rf.datasets.load("ozone")
    results = line_and_hinge(folder) | linear_models(ozone, folder) | adaptive_models(ozone, folder)
    rivals = {"linear": "full", "step, AIC": "aic", "step, BIC": "bic", "textbook terms": "refitted", "mars": "found"}
    results |= cross_validate({name: results[key] for name, key in rivals.items()})
    print(f"The figures are in {folder.resolve()}")
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Analyse the Los Angeles ozone data.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("figures"), help="for the figures (./figures)")
    main(parser.parse_args().folder)
