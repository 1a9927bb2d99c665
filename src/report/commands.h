/* The table of a job's steps. */
#pragma once

#include <stdio.h>

#include "model/fingerprint.h"

void report_commands(const struct fingerprint *fingerprint, FILE *stream);
