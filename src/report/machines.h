/* The summary that `whorl survey` prints. */
#pragma once

#include <stdio.h>

#include "model/target.h"

void report_machine(const struct target *target, FILE *stream);
