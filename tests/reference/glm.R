# Generalised linear models. Run from this folder: Rscript glm.R

source("common.R")
source("random_formulas.R")
options(warn = -1)
TIGHT <- glm.control(epsilon = 1e-15, maxit = 300)

r_family <- function(case, theta) {
  if (case$family == "negative_binomial") return(do.call(MASS::negative.binomial, list(theta, case$link %else% "log")))
  do.call(if (case$family == "gamma") "Gamma" else case$family, as.list(case$link))
}

# glm() stops when the deviance does, which leaves half the digits of a coefficient. Each restart takes another step.
converged <- function(case, formula, theta = NULL, start = NULL) {
  data <- read_data(case$data)
  data[] <- lapply(data, function(column) if (is.character(column)) factor(column) else column)
  weights <- if (!is.null(case$weights)) eval(str2lang(case$weights), data)
  keep <- rep_len(eval(str2lang(case$subset %else% "TRUE"), data), nrow(data))
  if (!is.null(weights)) keep <- keep & weights > 0
  if (isTRUE(case$frequencies)) { # the rows that the table counts, named "3", "3.1", "3.2" for the third
    data <- data[rep(which(keep), weights[keep]), ]
    weights <- NULL
    keep <- TRUE
  }
  arguments <- list(as.formula(formula, env = globalenv()), r_family(case, theta), data, weights = weights, subset = keep)
  for (round in 1:100) {
    fit <- do.call(glm, c(arguments, list(start = start, control = glm.control(epsilon = 1e-7, maxit = 100))))
    before <- start
    start <- replace(coef(fit), is.na(coef(fit)), 0)
    if (!is.null(before) && max(abs(start - before) / pmax(abs(start), 1e-6)) < 1e-13) break
  }
  fit$control <- glm.control(epsilon = 1e-12, maxit = 300) # for the fits that anova() and drop1() make
  fit
}

fit_glm <- function(case, formula = case$formula) {
  if (case$family != "negative_binomial") return(converged(case, formula))
  theta <- 1
  for (round in 1:25) {
    fit <- converged(case, formula, theta)
    y <- fit$y
    mu <- fitted(fit)
    score <- function(t) sum(fit$prior.weights * (digamma(y + t) - digamma(t) - log1p(mu / t) + (mu - y) / (mu + t)))
    theta <- uniroot(score, c(0.01, 1000), tol = 1e-14)$root
  }
  stopifnot(abs(theta / MASS::theta.ml(y, mu, weights = fit$prior.weights, limit = 50) - 1) < 1e-4)
  modifyList(fit, list(theta = theta))
}

estimates_dispersion <- function(case) !case$family %in% c("binomial", "poisson", "negative_binomial")
dispersion <- function(fit, case) if (estimates_dispersion(case)) sum(residuals(fit, "pearson")^2) / fit$df.residual else 1
full_matrix <- function(fit) model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]

# The deviance of some columns of the fit, with `shift` added to its offset.
deviance_of <- function(fit, X, shift = 0) {
  offset <- (fit$offset %else% 0) + shift + numeric(nrow(X))
  glm.fit(X, fit$y, fit$prior.weights, offset = offset, family = fit$family, control = TIGHT, mustart = fitted(fit))$deviance
}

tested <- function(df, fall, fit, case) {
  ratio <- fall / df / dispersion(fit, case)
  list(df = I(df), deviance = I(fall), p_value = I(pf(ratio, df, if (estimates_dispersion(case)) fit$df.residual else Inf, lower.tail = FALSE)))
}

term_tests <- function(fit, case) {
  first <- anova(fit)[-1, ]
  second <- car::Anova(fit, test.statistic = "F")
  second <- second[-nrow(second), ]
  dropped <- drop1(fit)
  list(
    type1 = tested(first$Df, first$Deviance, fit, case),
    type2 = tested(second$Df, second$`Sum Sq`, fit, case),
    drop1 = tested(dropped$Df[-1], dropped$Deviance[-1] - deviance(fit), fit, case)
  )
}

third_type <- function(case) {
  before <- options(contrasts = c("contr.sum", "contr.sum"))
  on.exit(options(before))
  fit <- fit_glm(case)
  dropped <- drop1(fit, attr(terms(fit), "term.labels"))
  tested(dropped$Df[-1], dropped$Deviance[-1] - deviance(fit), fit, case)
}

profile_limits <- function(fit, case, critical, errors) {
  X <- full_matrix(fit)
  t(vapply(seq_len(ncol(X)), function(j) {
    excess <- function(b) (deviance_of(fit, X[, -j, drop = FALSE], b * X[, j]) - deviance(fit)) / dispersion(fit, case) - critical^2
    vapply(c(-1, 1), function(side) uniroot(excess, coef(fit)[j] + side * errors[j] * critical * c(0.5, 2.2), tol = 1e-14)$root, 0)
  }, numeric(2)))
}

coefficients_of <- function(fit, case) {
  covariance <- vcov(fit, dispersion = dispersion(fit, case))
  dropped <- I(setdiff(seq_len(nrow(read_data(case$data))), used_rows(fit)) - 1L)
  list(dropped = dropped, params = I(unname(coef(fit))), bse = I(unname(sqrt(diag(covariance)))), deviance = deviance(fit))
}

# R takes the weight of a gamma row for a count. As a precision, it multiplies the row's shape.
log_likelihood <- function(fit, case) {
  if (case$family != "gamma") return(as.numeric(logLik(fit)))
  shape <- fit$prior.weights * nobs(fit) / deviance(fit)
  llf <- sum(dgamma(fit$y, shape, shape / fitted(fit), log = TRUE))
  stopifnot(!is.null(case$weights) || isTRUE(all.equal(llf, as.numeric(logLik(fit)))))
  llf
}

describe <- function(case) {
  fit <- fit_glm(case)
  phi <- dispersion(fit, case)
  df <- if (estimates_dispersion(case)) fit$df.residual else Inf
  basics <- coefficients_of(fit, case)
  errors <- basics$bse
  critical <- qt(0.975, df)
  llf <- log_likelihood(fit, case)
  counted <- fit$rank + !is.null(fit$theta)
  sample <- spread(nobs(fit), 6)
  link <- predict(fit, se.fit = TRUE, dispersion = phi)
  band <- matrix(fit$family$linkinv(link$fit[sample] + outer(link$se.fit[sample], c(-1, 1) * critical)), ncol = 2)
  null <- deviance_of(fit, matrix(1, nobs(fit), as.integer(has_intercept(fit))))
  clusters <- used_rows(fit) %% 9
  # For the negative binomial R estimates a dispersion unless the fit is of the class that glm.nb() returns.
  plain <- is.null(fit$theta) && is_full_rank(fit)
  c(case, basics, list(
    pvalues = I(2 * pt(-abs(unname(coef(fit)) / errors), df)),
    conf_int = unname(coef(fit) + outer(errors, c(-1, 1) * critical)),
    null_deviance = null, scale = phi, pearson_chi2 = sum(residuals(fit, "pearson")^2), df_resid = fit$df.residual,
    llf = llf, aic = -2 * llf + 2 * counted, bic = -2 * llf + log(nobs(fit)) * counted, theta = fit$theta %else% NA,
    llnull = if (!is.null(fit$theta)) as.numeric(logLik(fit_glm(case, case$null))),
    sample = I(used_rows(fit)[sample] - 1L), fitted = I(unname(fitted(fit)[sample])), band = t(apply(band, 1, sort)),
    resid_deviance = I(unname(residuals(fit)[sample])), resid_pearson = I(unname(residuals(fit, "pearson")[sample])),
    robust = if (plain) list(
      HC0 = I(unname(sqrt(diag(vcovHC(fit, "HC0"))))), HC3 = I(unname(sqrt(diag(vcovHC(fit, "HC3"))))),
      cluster = I(unname(sqrt(diag(vcovCL(fit, clusters, type = "HC1")))))
    ),
    influence = if (plain) list(
      leverage = I(unname(hatvalues(fit)[sample])), std_resid = I(unname(rstandard(fit)[sample])),
      student_resid = I(unname(rstudent(fit)[sample])), cooks_d = I(unname(cooks.distance(fit)[sample])),
      dffits = I(unname(dffits(fit)[sample]))
    ),
    dfbeta = if (plain && fit$family$link != "inverse") unname(dfbeta(fit)[sample, , drop = FALSE]),
    gvif = if (plain && has_intercept(fit) && length(term_labels(fit)) > 1) I(unname(as.matrix(suppressMessages(car::vif(fit)))[, 1])),
    tests = if (is_full_rank(fit) && has_intercept(fit)) c(term_tests(fit, case), list(type3 = third_type(case))),
    profile = if (is_full_rank(fit) && !fit$family$link %in% c("inverse", "identity", "sqrt", "cauchit")) profile_limits(fit, case, critical, errors),
    auc = if (case$family == "binomial" && all(fit$prior.weights == 1)) {
      unname(wilcox.test(round(link$fit[fit$y == 1], 10), round(link$fit[fit$y == 0], 10))$statistic) / sum(fit$y) / sum(1 - fit$y)
    }
  ))
}

births <- "low ~ age + lwt + factor(race) * smoke + ht"
claims <- "Claims ~ factor(District) + Group + Age + offset(log(Holders))"
absence <- "Days ~ Eth * Age + Sex + Lrn"
grouped <- "cbind(Claims, Holders - Claims) ~ factor(District) + Group + Age"
GLMS <- list(
  logit = case("birthwt", births, family = "binomial"),
  probit = case("birthwt", births, family = "binomial", link = "probit"),
  cloglog = case("birthwt", births, family = "binomial", link = "cloglog"),
  cauchit = case("birthwt", "low ~ lwt + smoke", family = "binomial", link = "cauchit"),
  risk_ratio = case("insurance", grouped, family = "binomial", link = "log"),
  logical = case("birthwt", "bwt < 3000 ~ poly(lwt, 2) + ui", family = "binomial"),
  text = case("synthetic", "b ~ x + xna + ana", family = "binomial", subset = "u > 0.1"),
  cbind = case("insurance", grouped, family = "binomial"),
  cbind_weighted = case("insurance", grouped, family = "binomial", weights = "District", frequencies = TRUE),
  share = case("insurance", "Claims / Holders ~ Group + Age", family = "binomial", weights = "Holders"),
  counted_rows = case("birthwt", "low ~ lwt + smoke", family = "binomial", weights = "ftv", frequencies = TRUE),
  collinear = case("synthetic", "flag ~ x + twice + z + a", family = "binomial"),
  origin = case("birthwt", "low ~ 0 + lwt + smoke", family = "binomial"),
  quasibinomial = case("insurance", grouped, family = "quasibinomial"),
  fractions = case("synthetic", "u ~ x + a * b", family = "quasibinomial"),
  poisson = case("warpbreaks", "breaks ~ wool * tension", family = "poisson"),
  exposure = case("insurance", claims, family = "poisson"),
  poisson_weighted = case("synthetic", "k ~ x + z + a", family = "poisson", weights = "w"),
  poisson_sqrt = case("warpbreaks", "breaks ~ wool + tension", family = "poisson", link = "sqrt"),
  poisson_identity = case("warpbreaks", "breaks ~ wool + tension", family = "poisson", link = "identity"),
  poisson_missing = case("airquality", "Ozone ~ Solar.R + ns(Wind, 2) + Temp", family = "poisson"),
  quasipoisson = case("quine", absence, family = "quasipoisson"),
  negative_binomial = case("quine", absence, family = "negative_binomial", null = "Days ~ 1"),
  negative_binomial_offset = case(
    "airquality", "Ozone ~ Wind + offset(log(Temp))", family = "negative_binomial",
    weights = "Month - 4", frequencies = TRUE, null = "Ozone ~ offset(log(Temp))"
  ),
  gamma = case("mtcars", "mpg ~ wt + hp + factor(cyl)", family = "gamma"),
  gamma_log = case("ozone", "O3 ~ temp + ibh + wind * vis", family = "gamma", link = "log"),
  gamma_weighted = case("trees", "Volume ~ log(Girth) + log(Height)", family = "gamma", link = "log", weights = "Height / 70"),
  gamma_identity = case("cars", "dist ~ speed", family = "gamma", link = "identity"),
  gaussian = case("cars", "dist ~ speed + I(speed^2)", family = "gaussian", weights = "1 / speed"),
  gaussian_log = case("trees", "Volume ~ Girth + Height", family = "gaussian", link = "log"),
  gaussian_inverse = case("mtcars", "mpg ~ wt + hp", family = "gaussian", link = "inverse")
)
write_cases("glm", lapply(names(GLMS), function(id) c(id = id, describe(GLMS[[id]]))))

# Random right sides, under each family in turn. A fit that R cannot be trusted with, as under separation, is redrawn.
set.seed(20)
RESPONSES <- list(
  list("I(y > median(y))", "binomial", "logit"), list("k", "poisson", "log"), list("y", "gamma", "log"),
  list("cbind(k, 9 - k)", "binomial", "probit"), list("big", "quasipoisson", "log"), list("cbind(k, 9 - k)", "binomial", "cloglog")
)
random <- list()
while (length(random) < 120) {
  response <- RESPONSES[[length(random) %% length(RESPONSES) + 1]]
  formula <- sub("^y", response[[1]], random_formulas(random_algebra, 1))
  drawn <- case("synthetic", formula, family = response[[2]], link = response[[3]])
  fit <- tryCatch(fit_glm(drawn), error = function(e) NULL)
  if (!is.null(fit) && fit$converged && !fit$boundary && min(fit$weights) > 1e-6 * max(fit$weights)) {
    random[[length(random) + 1]] <- c(id = paste(length(random), formula), drawn, coefficients_of(fit, drawn))
  }
}
write_cases("glm_random", random)

SEARCHES <- list(
  backward = case("birthwt", "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv", family = "binomial"),
  interactions = case("birthwt", "low ~ age + lwt + smoke + ui", family = "binomial", scope = "~ .^2 + ht"),
  counts = case("insurance", "Claims ~ offset(log(Holders))", family = "poisson", scope = "~ factor(District) * Group * Age"),
  probit = case("birthwt", "low ~ 1", family = "binomial", link = "probit", scope = "~ age + lwt + smoke + ht + ui + ptl")
)
write_cases("glm_steps", lapply(names(SEARCHES), function(id) {
  search <- SEARCHES[[id]]
  data <- read_data(search$data)
  start <- do.call(glm, list(as.formula(search$formula), r_family(search), data, control = glm.control(1e-12, 100)))
  upper <- if (is.null(search$scope)) formula(start) else update(formula(start), search$scope)
  best <- step(start, scope = list(upper = upper, lower = ~1), direction = "both", trace = 0)
  added <- if (!is.null(search$scope)) add1(start, upper)
  c(id = id, search, list(
    terms = term_labels(best), criteria = I(best$anova$AIC),
    add1 = if (!is.null(added)) list(terms = I(rownames(added)[-1]), aic = I(added$AIC), df = I(added$Df[-1]))
  ))
}))

# Firth's fit maximises log-likelihood + log det(X'WX) / 2. `free` leaves some coefficients at zero, under the same penalty.
firth <- function(X, y, family, free = rep(TRUE, ncol(X))) {
  weights <- function(eta) family$mu.eta(eta)^2 / family$variance(family$linkinv(eta))
  bend <- switch(family$link, logit = function(eta, mu) 1 - 2 * mu, probit = function(eta, mu) -eta)
  b <- numeric(ncol(X))
  for (round in 1:5000) {
    eta <- drop(X %*% b)
    mu <- family$linkinv(eta)
    slope <- family$mu.eta(eta)
    information <- crossprod(X, X * weights(eta))
    leverage <- weights(eta) * rowSums(X %*% solve(information) * X)
    log_weight_slope <- 2 * bend(eta, mu) - slope * (1 - 2 * mu) / family$variance(mu)
    gradient <- crossprod(X, (y - mu) * slope / family$variance(mu) + leverage * log_weight_slope / 2)
    b[free] <- b[free] + solve(information[free, free], gradient[free]) / 4
  }
  penalised <- sum(family$dev.resids(y, mu, 1)) - determinant(information)$modulus[1]
  list(params = b, bse = unname(sqrt(diag(solve(information)))), penalised = penalised)
}

FIRTHS <- list(
  level = case("mtcars", "vs ~ factor(cyl) + wt", family = "binomial", link = "logit"),
  complete = case("iris", 'Species == "setosa" ~ Petal.Length + Sepal.Width', family = "binomial", link = "logit"),
  unseparated = case("birthwt", "low ~ lwt + smoke + ht", family = "binomial", link = "logit"),
  probit = case("mtcars", "vs ~ factor(cyl) + wt", family = "binomial", link = "probit")
)
write_cases("glm_firth", lapply(names(FIRTHS), function(id) {
  frame <- model.frame(as.formula(FIRTHS[[id]]$formula), read_data(FIRTHS[[id]]$data))
  X <- model.matrix(attr(frame, "terms"), frame)
  y <- as.numeric(model.response(frame))
  family <- r_family(FIRTHS[[id]])
  whole <- firth(X, y, family)
  falls <- vapply(seq_len(max(attr(X, "assign"))), function(term) firth(X, y, family, attr(X, "assign") != term)$penalised, 0)
  c(id = id, FIRTHS[[id]], list(method = "firth", params = whole$params, bse = whole$bse, drop1 = I(falls - whole$penalised)))
}))
