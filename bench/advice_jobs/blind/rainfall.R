# The wettest 30 days of each gauge.
set.seed(1)
wettest_loop <- function(rain) {
  best <- 0
  for (day in 30:length(rain)) {
    total <- 0
    for (lag in 0:29) total <- total + rain[day - lag]
    if (total > best) best <- total
  }
  best
}
wettest_vector <- function(rain) max(diff(c(0, cumsum(rain)), lag = 30))

wettest <- if (commandArgs(TRUE)[1] == "loop") wettest_loop else wettest_vector
print(summary(replicate(36, wettest(rexp(36500)))))
