# The rank correlation of dose and response in each cohort.
library(parallel)
set.seed(1)
sizes <- c(rep(4600, 4), 9300)
if (commandArgs(TRUE)[1] == "largest-first") sizes <- sort(sizes, decreasing = TRUE)
correlate <- function(size) {
  dose <- rlnorm(size)
  cor(dose, dose + rnorm(size), method = "kendall")
}
print(mclapply(sizes, correlate, mc.cores = 2, mc.preschedule = FALSE))
