# Tests of terms and between models: writes anova.json, chains.json and add1.json.

source("common.R")

# The rows of one of R's tables for the given terms. anova() omits a term that has no degrees of freedom.
term_rows <- function(table, labels, sum_sq = "Sum Sq") {
  rows <- as.data.frame(table)[match(labels, rownames(table)), ]
  list(
    df = I(ifelse(is.na(rows$Df), 0, rows$Df)), sum_sq = I(rows[[sum_sq]]),
    F = I(rows$`F value`), p_value = I(rows$`Pr(>F)`)
  )
}

single_moves <- function(table, fit) {
  labels <- rownames(table)[-1]
  aic <- table$AIC - table$AIC[1] + criterion(fit)
  c(list(terms = I(labels), ssr = table$RSS, aic = aic), term_rows(table, labels, "Sum of Sq"))
}

describe_models("anova", function(fit, case) {
  labels <- term_labels(fit)
  # Type 3 removes each term's columns from the sum-coded matrix. That is car's table at full rank. With an empty cell
  # car discards the collinear columns first, so that its answer changes with the order of the levels; this does not.
  coded <- fit_sum_coded(case)
  type3 <- term_rows(drop1(coded, labels, test = "F"), labels, "Sum of Sq")
  if (is_full_rank(fit)) stopifnot(all.equal(type3, term_rows(Anova(coded, type = 3), labels), tolerance = 1e-10))
  list(
    terms = labels, df_resid = fit$df.residual, ssr = deviance(fit),
    type1 = term_rows(anova(fit), labels),
    type2 = term_rows(suppressMessages(Anova(fit, type = 2)), labels),
    type3 = type3,
    drop1 = single_moves(drop1(fit, test = "F"), fit)
  )
})

# Each chain lists the smaller models that lead up to the case's own.
chain <- function(data, ..., options = list()) {
  formulas <- c(...)
  c(case(data, tail(formulas, 1), smaller = I(head(formulas, -1))), options)
}
describe_models("chains", models = list(
  pair = chain("ozone", "O3 ~ temp + ibt", "O3 ~ temp + ibt + wind*vis"),
  from_the_mean = chain("trees", "Volume ~ 1", "Volume ~ Girth", "Volume ~ Girth + Height", "Volume ~ Girth * Height"),
  degrees = chain("cars", "dist ~ speed", "dist ~ poly(speed, 2)", "dist ~ bs(speed, df = 5)"),
  lack_of_fit = chain("cars", "dist ~ 0 + speed", "dist ~ speed", "dist ~ factor(speed)"),
  equal_slopes = chain("synthetic", "y ~ I(x + z)", "y ~ x + z", "y ~ a/(x + z)"),
  known_slope = chain("synthetic", "y ~ x + offset(z)", "y ~ x + a + offset(z)"),
  empty_cell = chain("mtcars", "mpg ~ cyl", "mpg ~ factor(cyl) + factor(gear)", "mpg ~ factor(cyl) * factor(gear)"),
  collinear = chain("synthetic", "y ~ twice", "y ~ x + twice + z"),
  missing = chain("airquality", "Ozone ~ Temp", "Ozone ~ Temp * Wind", "Ozone ~ Temp * Wind + factor(Month)"),
  subset = chain("airquality", "Ozone ~ Temp", "Ozone ~ Temp + Solar.R", options = list(subset = "!is.na(Solar.R)")),
  weighted = chain("synthetic", "y ~ x", "y ~ x + a", "y ~ x * a + z", options = list(weights = "w")),
  zero_weights = chain("synthetic", "y ~ x", "y ~ x + a * b", options = list(weights = "w * (k > 2)"))
), function(fit, case) {
  table <- do.call(anova, c(lapply(case$smaller, fit_case, case = case), list(fit)))
  list(table = setNames(as.list(table), c("df_resid", "ssr", "df", "sum_sq", "F", "p_value")))
})

describe_models("add1", models = list(
  numbers = case("ozone", "O3 ~ temp", scope = "~ . + ibt + wind + vis"),
  from_the_mean = case("mtcars", "mpg ~ 1", scope = "~ wt + hp + factor(cyl)"),
  pairs = case("synthetic", "y ~ x + a + b", scope = "~ .^2"),
  margins_first = case("synthetic", "y ~ x + a", scope = "~ x * a * b"),
  curves = case("ozone", "O3 ~ temp", scope = "~ . + ns(doy, df = 4) + poly(ibh, 2) + I(temp^2)"),
  collinear = case("synthetic", "y ~ x", scope = "~ . + twice + z"),
  empty_cell = case("mtcars", "mpg ~ factor(cyl) + factor(gear)", scope = "~ .^2 + wt"),
  origin = case("trees", "Volume ~ 0 + Girth", scope = "~ . + Height + I(Girth^2)"),
  offset = case("synthetic", "y ~ x + offset(z)", scope = "~ . + a + u"),
  missing = case("airquality", "Ozone ~ Solar.R", scope = "~ . + Wind + factor(Month)"),
  subset = case("synthetic", "y ~ x", scope = "~ . + g + z", subset = 'g != "A"'),
  weighted = case("synthetic", "y ~ x + a", scope = "~ .^2 + z + g", weights = "w"),
  zero_weights = case("synthetic", "y ~ x + a", scope = "~ .^2 + z + g", weights = "w * (k > 2)")
), function(fit, case) {
  list(add1 = single_moves(add1(fit, update(formula(fit), case$scope), test = "F"), fit))
})
