# Genetic drift with selection in many populations. With an argument, all of them advance at once.
set.seed(1)
populations <- 3000
generations <- 200
advance <- function(p) rbinom(length(p), 200, p * 1.01 / (1 + 0.01 * p)) / 200
p <- rep(0.1, populations)
if (length(commandArgs(TRUE))) {
  for (g in 1:generations) p <- advance(p)
} else {
  for (i in 1:populations) {
    for (g in 1:generations) {
      p[i] <- advance(p[i])
    }
  }
}
print(mean(p))
