# earth's side of mars_accuracy.py. Usage: Rscript mars_accuracy.R FILE
# FILE has the columns y, x0, x1, ... and a column fold0, fold1, ... for each repeat; fold -1 is never held out.
# Prints a line for each of degrees 1 and 2: the mean squared error on held-out rows, and the mean number of terms.
suppressMessages(library(earth))
table <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
is_fold <- startsWith(names(table), "fold")
data <- table[!is_fold]
for (degree in 1:2) {
  errors <- sizes <- NULL
  for (folds in table[is_fold]) {
    for (fold in 0:max(folds)) {
      fit <- earth(y ~ ., data[folds != fold, ], degree = degree)
      errors <- c(errors, data$y[folds == fold] - predict(fit, data[folds == fold, ]))
      sizes <- c(sizes, length(fit$selected.terms))
    }
  }
  cat(format(c(mean(errors^2), mean(sizes)), digits = 10), "\n")
}
