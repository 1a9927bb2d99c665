/* The data flow between the job's programs: the flows through all files, summed for each pair. */
#pragma once

#include "analysis/files/table.h"
#include "model/fingerprint.h"

void describe_pipeline(const struct file_table *table, struct fingerprint_files *out);
