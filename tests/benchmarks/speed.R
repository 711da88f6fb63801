# Times R's contenders in one job for speed.py. Arguments: the job's folder, and the seconds to spend on each.
suppressMessages(for (name in c("splines", "fixest", "earth", "car", "sandwich", "jsonlite")) {
  library(name, character.only = TRUE)
})
setFixest_nthreads(2)
invisible(Sys.setlocale("LC_COLLATE", "C"))
folder <- commandArgs(TRUE)[1]
budget <- as.numeric(commandArgs(TRUE)[2])
job <- read_json(file.path(folder, "job.json"))

numbers <- file(file.path(folder, "data.bin"), "rb")
d <- as.data.frame(lapply(job$columns, function(levels) {
  values <- readBin(numbers, "double", job$rows)
  if (length(levels)) unlist(levels)[values + 1] else values
}))
close(numbers)

megabytes <- function(field) {
  as.numeric(gsub("[^0-9]", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1000
}

measure <- function(way) {
  m <<- eval(str2lang(way[[1]]), globalenv())
  work <- str2lang(way[[2]])
  invisible(gc())
  cat("5", file = "/proc/self/clear_refs")
  before <- megabytes("VmRSS")
  seconds <- c()
  while (sum(seconds) < budget) {
    start <- Sys.time()
    answer <- eval(work, new.env(parent = globalenv()))
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
    if (length(seconds) == 1) peak <- megabytes("VmHWM") - before
  }
  list(seconds = min(seconds), megabytes = peak, answer = unname(answer))
}

write_json(lapply(job$ways, measure), file.path(folder, "result.json"), auto_unbox = TRUE, digits = NA)
