/* What `whorl doctor` prints. */
#pragma once

#include "capture/selftest.h"
#include "report/format.h"

void report_checks(const struct selftest *selftest, enum format format, FILE *stream);
