# Usage: distances.R loops|vectors
set.seed(1)
x <- runif(3800)
y <- runif(3800)

near_by_loops <- function() {
  count <- 0
  for (i in seq_along(x))
    for (j in seq_along(x))
      if ((x[i] - x[j])^2 + (y[i] - y[j])^2 < 0.01) count <- count + 1
  count
}

near_by_vectors <- function() {
  sum(vapply(seq_along(x), function(i) sum((x[i] - x)^2 + (y[i] - y)^2 < 0.01), 0))
}

print(if (commandArgs(TRUE) == "loops") near_by_loops() else near_by_vectors())
