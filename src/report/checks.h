/* What `whorl doctor` prints. */
#pragma once

#include "capture/trial.h"
#include "report/format.h"

void report_checks(const struct trial *trial, enum format format, FILE *stream);
