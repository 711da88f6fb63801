# Every statistic of a fit, and its predictions: writes ols.json.

source("common.R")

describe_models("ols", function(fit, case) {
  # Columns that span a constant (0 + a) get the R-squared and F of the same model written with an intercept.
  twin <- fit_case(case, paste(case$formula, "+ 1"))
  centred <- twin$rank == fit$rank
  overall <- summary(if (centred) twin else fit)
  f <- overall$fstatistic

  w <- row_weights(fit)
  y <- model.response(model.frame(fit)) - (fit$offset %else% 0)
  centered_tss <- sum(w * (y - weighted.mean(y, w))^2)
  table <- summary(fit)$coefficients
  by_coefficient <- widen(t(table), fit)
  sample <- spread(nobs(fit), 8)
  new <- fit$call$data[used_rows(fit)[sample], ]
  band <- function(interval, level) {
    unname(suppressWarnings(predict(fit, new, interval = interval, level = level, weights = w[sample])))
  }

  list(
    statistics = list(
      nobs = nobs(fit), df_model = f[["numdf"]], df_resid = fit$df.residual,
      ssr = deviance(fit), centered_tss = centered_tss,
      ess = (if (centred) centered_tss else sum(w * y^2)) - deviance(fit),
      rsquared = overall$r.squared, rsquared_adj = overall$adj.r.squared,
      fvalue = f[["value"]], f_pvalue = pf(f[["value"]], f[["numdf"]], f[["dendf"]], lower.tail = FALSE),
      sigma = sigma(fit), scale = sigma(fit)^2, sigma_ml = sqrt(deviance(fit) / nobs(fit)),
      llf = as.numeric(logLik(fit)), aic = AIC(fit) - 2, bic = BIC(fit) - log(nobs(fit))
    ),
    terms = term_labels(fit),
    params = coef(fit), bse = by_coefficient[2, ], tvalues = by_coefficient[3, ], pvalues = by_coefficient[4, ],
    cov = unname(vcov(fit)), conf_int = unname(confint(fit)), conf_int_99 = unname(confint(fit, level = 0.99)),
    dropped = dropped_rows(fit), sample = used_rows(fit)[sample] - 1L,
    design = unname(model.matrix(fit)[sample, ]), fitted = fitted(fit)[sample], resid = residuals(fit)[sample],
    confidence = band("confidence", 0.95), prediction = band("prediction", 0.95),
    prediction_80 = band("prediction", 0.8)
  )
})
