/* Files on tmpfs take memory. If their pages were not counted, the file calls give their sizes. */
#pragma once

#include "analysis/facts/uncounted_io.h"
#include "analysis/files/table.h"
#include "model/fingerprint.h"

/* Returns the most that they held at once, or NAN. */
double describe_tmpfs(const struct file_table *table, struct uncounted_bytes uncounted,
		      struct fingerprint *out);
