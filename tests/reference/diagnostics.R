# Influence, collinearity and the tests of assumptions: writes influence.json, vif.json and assumptions.json.

source("common.R")

describe_models("influence", function(fit, case) {
  leverage <- hatvalues(fit)
  bonferroni <- outlierTest(fit, cutoff = Inf, n.max = Inf, order = FALSE)$bonf.p[names(leverage)]
  measures <- cbind(
    std_resid = rstandard(fit), student_resid = rstudent(fit), cooks_d = cooks.distance(fit), dffits = dffits(fit),
    outlier_p = ifelse(is.na(bonferroni), 1, pmin(1, bonferroni)) # car writes NA for a product above 1
  )
  dfbeta <- widen(dfbeta(fit), fit)
  dfbetas <- widen(dfbetas(fit), fit)
  # Without a row of leverage 1 the model cannot be fitted. R has NaN for some of these measures, 0 for others.
  alone <- leverage > 1 - 1e-10
  measures[alone, ] <- dfbeta[alone, ] <- dfbetas[alone, ] <- NA

  largest <- function(values) head(order(-abs(values)), 2)
  sample <- sort(unique(c(spread(nobs(fit), 6), largest(leverage), largest(measures[, "student_resid"]))))
  rows <- used_rows(fit) - 1L
  list(
    sample = rows[sample], sigma = sigma(fit), bse = sqrt(diag(vcov(fit))),
    leverage = leverage[sample], resid = residuals(fit)[sample],
    measures = lapply(as.data.frame(measures), `[`, sample), dfbeta = dfbeta[sample, ], dfbetas = dfbetas[sample, ],
    high_leverage = I(rows[leverage > 2 * fit$rank / nobs(fit)]), outlier = I(rows[which(measures[, "outlier_p"] < 0.05)])
  )
})

describe_models("vif", function(fit, case) {
  if (!has_intercept(fit) || !is_full_rank(fit) || length(term_labels(fit)) < 2) return(NULL)
  table <- suppressMessages(vif(fit))
  if (!is.matrix(table)) table <- cbind(table, 1, sqrt(table))
  list(terms = rownames(table), gvif = table[, 1], df = table[, 2], adjusted = table[, 3])
})

describe_models("assumptions", function(fit, case) {
  if (!has_intercept(fit) || !is.null(fit$offset)) return(NULL)
  # lmtest gives wrong answers with collinear columns, so it is handed the others only, with rows times sqrt(w).
  X <- unname(model.matrix(fit)[, !is.na(coef(fit))])
  y <- unname(model.response(model.frame(fit)))
  root <- sqrt(row_weights(fit))
  scaled <- lm(I(root * y) ~ 0 + I(root * X))
  outcome <- function(test) c(test$statistic[[1]], test$p.value[[1]])

  centred <- drop(scale(fitted(fit))) # spans the same powers, more accurately
  reset <- anova(scaled, lm(I(root * y) ~ 0 + I(root * X) + I(root * centred^2) + I(root * centred^3)))
  linearity <- if (reset$Df[2] == 2) c(reset$F[2], reset$`Pr(>F)`[2]) # powers add nothing to a model of cell means
  if (!is.null(linearity) && is.null(weights(fit))) {
    stopifnot(all.equal(linearity, outcome(resettest(y ~ X[, -1], power = 2:3, type = "fitted"))))
  }
  tests <- list(
    linearity = linearity,
    `constant variance` = outcome(bptest(scaled, varformula = ~ X[, -1])),
    normality = outcome(shapiro.test(residuals(scaled))),
    independence = outcome(dwtest(scaled, alternative = "two.sided", exact = FALSE))
  )
  list(tests = Filter(Negate(is.null), tests))
})
