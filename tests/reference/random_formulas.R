# Random formulas on data.csv, for formulas.R: some exercise the term algebra, the others the precedence of operators.

pick <- function(choices, ...) choices[[sample.int(length(choices), 1, ...)]]
chance <- function(p) runif(1) < p

VARIABLES <- c(
  "x", "z", "u", "log(w)", "xna", "a", "a", "b", "b", "g", "ana", "flag", "factor(cyl)", "I(z > 0)",
  "poly(x, 2)", "ns(u, df = 2)"
)

# Sub-formulas are joined without parentheses half the time, so the operators' precedence decides the meaning.
random_terms <- function(variables, depth) {
  if (depth == 0 || chance(0.2)) return(pick(variables))
  if (chance(0.1)) return(sprintf("(%s)^%d", paste(sample(variables, 3), collapse = " + "), pick(c(2L, 2L, 3L))))
  side <- function() {
    text <- random_terms(variables, depth - 1)
    if (!text %in% variables && chance(0.5)) sprintf("(%s)", text) else text
  }
  paste0(side(), pick(c(" + ", ":", " * ", "/", " %in% "), prob = c(4, 3, 2, 1.5, 1.5)), side())
}

random_algebra <- function() {
  variables <- unique(sample(VARIABLES, 6))[1:4]
  text <- random_terms(variables, pick(2:3))
  if (chance(0.3)) text <- paste(text, "-", paste(sample(variables, pick(1:2)), collapse = ":"))
  if (chance(0.2)) text <- paste(text, "+", random_terms(variables, 1))
  if (chance(0.3)) text <- sprintf(pick(c("0 + %s", "%s - 1", "-1 + %s", "%s + 0")), text)
  paste("y ~", text)
}

random_number <- function(depth) {
  if (depth == 0) return(pick(c("x", "z", "u", "w", "k", "k", "xna", "flag", "2", "3", "0.5")))
  text <- paste0(
    if (chance(0.2)) "-", random_number(depth - 1),
    pick(c(" + ", " - ", " * ", "/", "^", " %% ", " %/% ")),
    if (chance(0.2)) "-", random_number(pick(0:(depth - 1)))
  )
  if (chance(0.25)) sprintf(pick(c("(%s)", "(%s)", "abs(%s)", "pmax(%s, 1)")), text) else text
}

random_condition <- function(depth) {
  text <- if (depth > 0) {
    paste(random_condition(depth - 1), pick(c("&", "|")), random_condition(pick(0:(depth - 1))))
  } else if (chance(0.3)) {
    pick(c("flag", 'a == "hi"', 'ana != "p"', "k %in% c(1, 2, 7)", "k - 1 %in% c(1, 2) > 3", "is.na(xna)"))
  } else {
    paste(random_number(pick(0:1)), pick(c("<", ">", "<=", ">=")), random_number(0))
  }
  paste0(if (chance(0.25)) "!", if (chance(0.15)) sprintf("(%s)", text) else text)
}

random_expression <- function() {
  switch(pick(1:4, prob = c(5, 3, 1, 1)),
    sprintf("y ~ I(%s)", random_number(pick(2:3))),
    sprintf("y ~ I(%s)", random_condition(pick(1:2))),
    sprintf("y ~ ifelse(%s, %s, %s)", random_condition(1), random_number(1), random_number(1)),
    sprintf("y %s %s ~ x", pick(c("+", "-", "*", "/")), random_number(2))
  )
}

# Whether R's answer is a fair one to ask for: defined wherever the inputs are, well conditioned, of a rank that
# does not hang on a tolerance, and not balanced on a tie in a comparison or on a step of %% or %/%.
is_fair <- function(formula, data) {
  fit <- lm(formula, data)
  inputs <- complete.cases(data[all.vars(formula(fit))])
  if (!all(which(inputs) %in% used_rows(fit)) || fit$rank < 2 || length(coef(fit)) > 30) return(FALSE)
  if (any(vapply(model.frame(fit), function(column) NROW(unique(column)) < 2, NA))) return(FALSE)
  if (max(abs(model.matrix(fit)), abs(fitted(fit))) > 1e6 || summary(fit)$r.squared > 0.9999) return(FALSE)
  X <- model.matrix(fit)[, !is.na(coef(fit))]
  if (kappa(scale(X, center = FALSE), exact = TRUE) > 1e4 || lm(formula, data, tol = 1e-11)$rank != fit$rank) return(FALSE)
  all(vapply(c(-1e-12, 1e-12), function(nudge) {
    for (i in which(vapply(data, is.double, NA))) data[[i]] <- data[[i]] * (1 + i * nudge)
    isTRUE(all.equal(fitted(lm(formula, data)), fitted(fit), tolerance = 1e-8))
  }, NA))
}

random_formulas <- function(generate, count) {
  data <- read_data("synthetic")
  formulas <- character()
  while (length(formulas) < count) {
    formula <- generate()
    if (tryCatch(suppressWarnings(is_fair(formula, data)), error = function(e) FALSE)) formulas <- union(formulas, formula)
  }
  formulas
}
