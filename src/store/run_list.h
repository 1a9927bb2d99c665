/* Past runs, each as its summary. */
#pragma once

#include "model/libraries.h"
#include "store/folder.h"
#include "store/summary.h"

typedef ARRAY(struct summary) summary_list;

/* Warns of each file that cannot be read, and skips it. */
void library_read(summary_list *runs, const path_list *paths, bool with_usage,
		  const struct libraries *libraries);
void library_free(summary_list *runs);
