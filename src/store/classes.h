/* Clusters runs by their signatures: leader clustering, and then two rounds as in k-means. */
#pragma once

#include "store/run_list.h"

/* Sets each run's `class` and `traits`. Class 1 has the most runs. */
void classes_assign(run_list *runs);
