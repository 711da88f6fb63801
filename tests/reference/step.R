# Stepwise selection: writes step.json.

source("common.R")

search <- function(data, formula, ..., directions = "both", criteria = list("aic", "bic")) {
  list(case = case(data, formula, ...), directions = directions, criteria = criteria)
}
down <- c("backward", "both")
up <- c("forward", "both")
any_way <- c("backward", "forward", "both")

SEARCHES <- list(
  ozone_down = search("ozone", "O3 ~ .", directions = down, criteria = list("aic", "bic", 12)),
  ozone_up = search("ozone", "O3 ~ 1", scope = "O3 ~ .", directions = up, criteria = list("aic", "bic", 0.5)),
  ozone_midway = search("ozone", "O3 ~ vh + wind + dpg + ibt", scope = "O3 ~ .", directions = any_way),
  ozone_pairs = search("ozone", "O3 ~ temp + ibh + humidity + vis + wind", scope = "~ .^2", directions = up),
  ozone_curves = search("ozone", "log(O3) ~ temp", scope = "~ . + ns(doy, df = 4) + poly(ibh, 2) + poly(dpg, 2) + vh"),
  mtcars_down = search("mtcars", "mpg ~ .", directions = down),
  mtcars_up = search("mtcars", "mpg ~ 1", scope = "mpg ~ .", directions = up),
  keep = search("mtcars", "mpg ~ .", keep = "~ drat + gear", directions = down),
  keep_interaction = search("synthetic", "y ~ x + u * b + g + z", keep = "~ u * b"),
  factors = search("mtcars", "mpg ~ wt + hp + factor(cyl) + factor(gear) + factor(am)", directions = down),
  three_way_down = search("synthetic", "y ~ x * a * b + z * g + flag", directions = down),
  three_way_up = search(
    "synthetic", "y ~ 1", scope = "~ (b + a + z + x + flag)^3", directions = up, criteria = list("aic", 1)
  ),
  two_way_layout = search("warpbreaks", "breaks ~ 1", scope = "~ wool * tension", directions = up),
  species = search("iris", "Sepal.Length ~ .^2", directions = down),
  empty_cell = search("mtcars", "mpg ~ factor(cyl) * factor(gear) + wt", directions = down),
  collinear = search("synthetic", "y ~ a + x + twice + u + z", directions = down),
  nothing_matters = search("synthetic", "u ~ b + g + z", criteria = list("bic")),
  origin = search("mtcars", "mpg ~ 0 + wt + qsec + hp + drat + am + disp", directions = down),
  origin_up = search("mtcars", "mpg ~ 0 + wt", scope = "~ . + qsec + hp + drat + am", directions = up),
  cell_means = search("synthetic", "y ~ 0 + a + g + x + u", directions = down),
  offset = search("synthetic", "y ~ u + g + offset(z)", scope = "~ . + x + z + a"),
  subset = search("ozone", "O3 ~ .", subset = "doy < 200"),
  weighted = search("ozone", "O3 ~ .", weights = "1/temp^2", directions = down),
  weighted_up = search("synthetic", "y ~ 1", scope = "~ (x + z + a + b + u)^2", weights = "w", directions = up),
  zero_weights = search("synthetic", "y ~ x * a + z + g + u", weights = "w * (k > 2)"),
  missing = search("airquality", "Wind ~ .", directions = down),
  missing_in_scope = search("airquality", "Wind ~ 1", scope = "Wind ~ .", directions = up)
)

# In a scope with a response the dot is the data's columns; without one it is the fit's terms.
largest_formula <- function(case) {
  scope <- as.formula(case$scope %else% "~ .")
  if (length(scope) == 3) formula(fit_case(case, scope)) else update(formula(fit_case(case)), scope)
}

describe <- function(id, case) {
  # The search runs on the rows complete for every candidate; the chosen terms are then fitted on all of theirs.
  upper <- largest_formula(case)
  complete <- seq_len(nrow(read_data(case$data))) %in% used_rows(fit_case(case, upper))
  start <- fit_case(case, within = complete)
  penalty <- switch(as.character(case$criterion), aic = 2, bic = log(nobs(start)), case$criterion)
  scope <- list(upper = upper, lower = as.formula(case$keep %else% "~ 1"))
  found <- step(start, scope, direction = case$direction, k = penalty, trace = 0)
  path <- found$anova
  final <- fit_case(case, formula(found))
  c(id = paste(id, case$direction, case$criterion, sep = "-"), case, list(
    moves = I(as.character(path$Step[-1])), df_resid = path$`Resid. Df`, ssr = path$`Resid. Dev`,
    criteria = path$AIC - path$AIC[1] + criterion(start, penalty),
    terms = term_labels(final), params = coef(final), bse = sqrt(diag(vcov(final))), dropped = dropped_rows(final)
  ))
}

cases <- list()
for (id in names(SEARCHES)) {
  for (direction in SEARCHES[[id]]$directions) {
    for (rule in SEARCHES[[id]]$criteria) {
      cases <- c(cases, list(describe(id, c(SEARCHES[[id]]$case, direction = direction, criterion = rule))))
    }
  }
}
write_cases("step", cases)
