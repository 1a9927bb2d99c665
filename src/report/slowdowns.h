/* The output of `whorl compare --scan`. */
#pragma once

#include "report/format.h"
#include "store/jobs/regressions.h"

/* `folder` is for the command that the text suggests. */
void slowdowns_print(const struct regression_report *report, const char *folder, enum format format,
		     FILE *stream);
