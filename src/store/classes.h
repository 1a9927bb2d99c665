/* Groups runs that behave alike. */
#pragma once

#include "store/run_list.h"

/* Gives each run its `class`, from 1 for the one with most runs, and that class's `traits`. */
void classes_assign(summary_list *runs);
