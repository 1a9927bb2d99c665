/* The fingerprint's `io` and `files`. Their keys mean the same as the columns of `whorl files`. */
#pragma once

#include "analysis/facts/uncounted_io.h"
#include "analysis/files/table.h"
#include "model/fingerprint.h"

/* `without_samples` says why the CPU samples cannot be used, or is NULL. */
void describe_io(const struct file_table *table, struct uncounted_bytes uncounted,
		 const char *without_samples, struct fingerprint *out);
