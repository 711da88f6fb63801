# Robust covariances and linear hypotheses: writes robust.json and hypotheses.json.

source("common.R")

# The covariance of the estimable coefficients that a case asks for, and the degrees of freedom of its tests.
covariance <- function(fit, case) {
  if (!is.null(case$cluster)) {
    groups <- fit$call$data[used_rows(fit), case$cluster, drop = FALSE]
    return(list(V = vcovCL(fit, cluster = groups, type = "HC1"), df = min(lengths(lapply(groups, unique))) - 1))
  }
  V <- if (is.null(case$cov_type)) vcov(fit, complete = FALSE) else vcovHC(fit, type = case$cov_type)
  list(V = V, df = fit$df.residual)
}

# car and lmtest refer F to the residual degrees of freedom, so p is worked out again for clustered fits.
f_test <- function(f, df_num, df_denom) {
  list(df = I(df_num), F = I(f), p_value = I(pf(f, df_num, df_denom, lower.tail = FALSE)))
}

wald_table <- function(fit, case, type) {
  cov <- covariance(fit, case)
  table <- suppressMessages(Anova(fit, type = type, vcov. = cov$V))[term_labels(fit), ]
  f_test(table$F, table$Df, cov$df)
}

with_options <- function(id, ...) c(MODELS[[id]], list(...))

robust <- list()
smaller <- c(
  ozone = "O3 ~ temp + ibt", unbalanced = "y ~ a + x", missing = "Ozone ~ Solar.R + Wind",
  weighted_factors = "y ~ x + z", zero_weights = "y ~ x + a + z", offset = "y ~ x + offset(2 * z)"
)
for (id in c(names(smaller), "origin", "collinear", "weighted", "everything")) {
  for (type in paste0("HC", 0:3)) robust[[paste(id, type, sep = "-")]] <- with_options(id, cov_type = type)
}
clusters <- list(
  ozone = "wind", ozone = c("humidity", "vis"), missing = "Day", missing = c("Day", "Temp"), offset = "k",
  collinear = "k", weighted = "speed", weighted_missing = "Day", weighted_missing = c("Day", "Temp"),
  subset = "g", factor_last = "carb", weighted_factors = c("k", "g"), zero_weights = "k", everything = "k"
)
for (i in seq_along(clusters)) {
  id <- names(clusters)[i]
  robust[[paste(c(id, clusters[[i]]), collapse = "-")]] <- with_options(id, cluster = clusters[[i]])
}

# Marks each row x of `L` for which x'b cannot be estimated without some one cluster. The sandwich has no variance for it.
needs_a_cluster <- function(L, fit, case) {
  X <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  needs <- rep(FALSE, nrow(L))
  for (labels in fit$call$data[used_rows(fit), case$cluster, drop = FALSE]) {
    for (label in unique(labels)) {
      others <- X[labels != label, , drop = FALSE]
      needs <- needs | apply(L, 1, function(x) qr(rbind(others, x))$rank > qr(others)$rank)
    }
  }
  needs
}

describe_models("robust", models = robust, function(fit, case) {
  cov <- covariance(fit, case)
  undefined <- needs_a_cluster(diag(fit$rank), fit, case)
  shown <- cov$V
  shown[undefined, ] <- shown[, undefined] <- NA
  table <- coeftest(fit, vcov. = shown, df = cov$df)
  estimable <- !is.na(coef(fit))
  by_coefficient <- widen(t(table[names(which(estimable)), ]), fit)
  sample <- spread(nobs(fit), 3)
  X <- model.matrix(fit)[sample, estimable]
  half_width <- qt(0.975, cov$df) * sqrt(rowSums((X %*% cov$V) * X))
  half_width[needs_a_cluster(X, fit, case)] <- NA
  answer <- list(
    params = coef(fit), bse = by_coefficient[2, ], tvalues = by_coefficient[3, ], pvalues = by_coefficient[4, ],
    cov = widen(t(widen(shown, fit)), fit),
    conf_int = t(widen(t(confint(table)[names(which(estimable)), ]), fit)),
    sample = used_rows(fit)[sample] - 1L, confidence = unname(fitted(fit)[sample] + cbind(0, -half_width, half_width))
  )

  # Joint tests need a positive definite covariance, which few clusters, or two kinds of them, may not give.
  if (!is_full_rank(fit) || any(undefined) || min(eigen(cov2cor(cov$V))$values) < 1e-6) return(answer)
  slopes <- diag(fit$rank)[fit$assign > 0, , drop = FALSE]
  answer$overall <- f_test(linearHypothesis(fit, slopes, vcov. = cov$V)$F[2], nrow(slopes), cov$df)
  answer$terms <- term_labels(fit)
  answer$type2 <- wald_table(fit, case, 2)
  answer$type3 <- wald_table(fit_sum_coded(case), case, 3)
  answer$smaller <- smaller[vapply(MODELS[names(smaller)], `[[`, "", "formula") == case$formula][1]
  if (is.na(answer$smaller)) return(answer[names(answer) != "smaller"])
  wald <- waldtest(fit_case(case, answer$smaller), fit, vcov = cov$V)
  c(answer, list(between = f_test(wald$F[2], wald$Df[2], cov$df)))
})

# A hypothesis as it is written here, then in R's names for the coefficients where they differ.
ask <- function(id, hypothesis, in_r = hypothesis, ...) with_options(id, hypothesis = hypothesis, in_r = in_r, ...)
questions <- list(
  one = ask("ozone", "wind = 0"),
  two = ask("ozone", "temp = 2*ibt, wind = 0", "temp = 2 ibt, wind = 0"),
  constant = ask("line", "Girth = 5"),
  intercept = ask("line", "Intercept + 13*Girth = 30", "(Intercept) + 13 Girth = 30"),
  both_sides = ask("correlated", "disp - 0.5*hp + 1 = -wt - 2", "disp - 0.5 hp + wt = -3"),
  interaction = ask("ozone", "wind = 0, vis = 0, wind:vis = 0"),
  levels = ask("factor_last", "factor(cyl)[T.6] = factor(cyl)[T.8]", "factor(cyl)6 = factor(cyl)8"),
  slopes = ask("weighted_factors", "x:a[T.lo] = x:a[T.mid], x + x:a[T.lo] = 1.5", "x:alo = x:amid, x + x:alo = 1.5"),
  logical = ask("three_way", "flag[T.True] = 0, x:flag[T.True] = 0", "flagTRUE = 0, x:flagTRUE = 0"),
  comma_in_name = ask("curves", "poly(temp, 2)[2] = 0, ibh = 0", "poly(temp, 2)2 = 0; ibh = 0"),
  dot_in_name = ask("missing", "Solar.R = 0.05, Wind:Temp = 0"),
  collinear = ask("collinear", "z = 0.5, a[T.lo] = a[T.mid]", "z = 0.5, alo = amid"),
  zero_weights = ask("zero_weights", "x = 2*z, b[T.yes] = 0", "x = 2 z, byes = 0"),
  hc3 = ask("ozone", "temp = 2*ibt, wind = 0", "temp = 2 ibt, wind = 0", cov_type = "HC3"),
  weighted_hc1 = ask("weighted_factors", "x = 1.5, z = 0.5", cov_type = "HC1"),
  cluster = ask("missing", "Solar.R = 0, Wind = Temp", cluster = "Day"),
  two_way = ask("ozone", "temp = 10*ibt", "temp = 10 ibt", cluster = c("humidity", "vis"))
)

describe_models("hypotheses", models = questions, function(fit, case) {
  cov <- covariance(fit, case)
  test <- function(equations) linearHypothesis(fit, equations, vcov. = cov$V, singular.ok = TRUE)
  equations <- strsplit(case$in_r, if (grepl(";", case$in_r)) "; " else ", ")[[1]]
  joint <- test(equations)
  gap <- drop(attr(joint, "value")) # the left side minus the right
  std_error <- sqrt(diag(attr(joint, "vcov")))
  estimable <- names(which(!is.na(coef(fit))))
  constant <- vapply(equations, function(equation) tail(makeHypothesis(estimable, equation), 1), 0)
  list(
    joint = c(f_test(joint$F[2], length(equations), cov$df), df_denom = cov$df),
    constant = I(constant), gap = I(gap), std_error = std_error, t = gap / std_error,
    p_value = 2 * pt(-abs(gap / std_error), cov$df), half_width = qt(0.975, cov$df) * std_error
  )
})
