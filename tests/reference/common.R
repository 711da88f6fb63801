# What every script shares: the data, the models that are examined in full, and the output format.

suppressPackageStartupMessages({
  library(splines)
  library(car)
  library(sandwich)
  library(lmtest)
})
invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
invisible(Sys.setlocale("LC_COLLATE", "C")) # text levels in the order of Python's sorted()

h <- function(x) pmax(0, x)
`%else%` <- function(value, default) if (is.null(value)) default else value

read_data <- function(name) {
  path <- if (name == "synthetic") "data.csv" else file.path("../../datasets", paste0(name, ".csv"))
  frame <- read.csv(path, check.names = FALSE)
  frame[names(frame) != "model"] # the names of the cars are an index, not a column
}

read_lines <- function(path) grep("^(#|$)", readLines(path, encoding = "UTF-8"), value = TRUE, invert = TRUE)

# A case is what the Python side needs to make the same call. Weights and subset are expressions over the columns.
case <- function(data, formula, ...) list(data = data, formula = formula, ...)

fit_case <- function(case, formula = case$formula, within = TRUE) {
  data <- read_data(case$data)
  weights <- if (!is.null(case$weights)) eval(str2lang(case$weights), data)
  keep <- rep_len(within & eval(str2lang(case$subset %else% "TRUE"), data), nrow(data))
  # lm() ignores a row of weight zero, but extractAIC() and sandwich do not, so it is left out beforehand.
  if (!is.null(weights)) keep <- keep & weights > 0
  do.call(lm, list(as.formula(formula, env = globalenv()), data = data, weights = weights, subset = keep))
}

# The same model with every factor and logical in sum-to-zero coding.
fit_sum_coded <- function(case) {
  before <- options(contrasts = c("contr.sum", "contr.sum"))
  on.exit(options(before))
  fit_case(case)
}

used_rows <- function(fit) as.integer(names(residuals(fit)))
dropped_rows <- function(fit) I(setdiff(seq_len(nrow(fit$call$data)), used_rows(fit)) - 1L) # counted from zero
row_weights <- function(fit) weights(fit) %else% rep(1, nobs(fit))
term_labels <- function(fit) I(attr(terms(fit), "term.labels"))
has_intercept <- function(fit) attr(terms(fit), "intercept") == 1
is_full_rank <- function(fit) !anyNA(coef(fit))
spread <- function(n, count) unique(round(seq(1, n, length.out = count)))

# -2 log-likelihood + penalty * coefficients. R's AIC() counts sigma as well, and extractAIC() omits a constant.
criterion <- function(fit, penalty = 2) -2 * as.numeric(logLik(fit)) + penalty * fit$rank

# A matrix with a column per estimable coefficient, widened by NA to a column per coefficient.
widen <- function(values, fit) {
  wide <- matrix(NA_real_, nrow(values), length(coef(fit)))
  wide[, !is.na(coef(fit))] <- values
  wide
}

# One case a line, so that a change shows in a diff. NA and NaN become null.
write_cases <- function(name, cases) {
  json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(16), na = "null", dataframe = "columns")
  packages <- sapply(c("car", "sandwich", "lmtest"), packageDescription, fields = "Version", simplify = FALSE)
  lines <- vapply(cases, function(case) json(Filter(Negate(is.null), case)), "")
  head <- paste0('{"versions":', json(c(R = as.character(getRversion()), packages)), ',"cases":[')
  writeLines(c(head, paste(lines, collapse = ",\n"), "]}"), paste0(name, ".json"))
}

# Calls describe(fit, case) on each model; a NULL answer leaves the model out.
describe_models <- function(name, describe, models = MODELS) {
  cases <- lapply(names(models), function(id) {
    answer <- describe(fit_case(models[[id]]), models[[id]])
    if (!is.null(answer)) c(id = id, models[[id]], answer)
  })
  write_cases(name, Filter(Negate(is.null), cases))
}

MODELS <- list(
  line = case("trees", "Volume ~ Girth"),
  ozone = case("ozone", "O3 ~ temp + ibt + wind*vis"),
  correlated = case("mtcars", "mpg ~ disp + hp + wt"),
  factor_last = case("mtcars", "mpg ~ wt + hp + factor(cyl)"),
  balanced = case("warpbreaks", "breaks ~ wool * tension"),
  unbalanced = case("synthetic", "y ~ a * g + x"),
  three_way = case("synthetic", "y ~ x * a * flag + z"),
  slopes = case("iris", "Sepal.Length ~ Species * Petal.Length + Sepal.Width"),
  nested = case("synthetic", "y ~ a / b + x"),
  curves = case("ozone", "log(O3) ~ poly(temp, 2) + ns(doy, df = 4) + ibh"),
  missing = case("airquality", "Ozone ~ Solar.R + Wind * Temp"),
  missing_factor = case("synthetic", "y ~ xna + ana + emptied + x"),
  subset = case("synthetic", "y ~ poly(x, 2) + g + z", subset = 'g != "A" & u < 0.8'),
  offset = case("synthetic", "y ~ x + a + offset(2 * z)"),
  origin = case("trees", "Volume ~ 0 + Girth + Height"),
  cell_means = case("synthetic", "y ~ 0 + a + x"),
  collinear = case("synthetic", "y ~ x + twice + z + a"),
  redundant_dummy = case("synthetic", 'y ~ I(a == "lo") + a + x'),
  empty_cell = case("mtcars", "mpg ~ factor(cyl) * factor(gear)"),
  lone_level = case("mtcars", "mpg ~ wt + factor(carb)"),
  weighted = case("cars", "dist ~ speed", weights = "1/speed^2"),
  weighted_factors = case("synthetic", "y ~ x * a + b + z", weights = "w"),
  weighted_missing = case("airquality", "Ozone ~ Temp + Wind + factor(Month)", weights = "Solar.R"),
  weighted_origin = case("cars", "dist ~ 0 + speed + I(speed^2)", weights = "1/speed"),
  weighted_offset = case("synthetic", "log(y) ~ x + b + offset(log(w))", weights = "k"),
  weighted_collinear = case("synthetic", "y ~ twice + a + x + z", weights = "w"),
  zero_weights = case("synthetic", "y ~ x + a * b + z", weights = "w * (k > 2)"),
  everything = case("synthetic", "y ~ x + twice + ana * b + xna", weights = "k - 1", subset = "u > 0.1")
)
