/* Runs the programs that visit each task of the node. */
#pragma once

#include "base/array.h"
#include "capture/probes/loader.h"

typedef ARRAY(struct record) record_list;
/* Empties the list. */
typedef void record_list_callback(record_list *records, void *context);

/* Fills the list by HOOK_WALK or HOOK_ADOPTION. `take` gets it when it is long, and may be NULL. */
void walk_threads(const struct loaded_probes *loaded, enum hook hook, record_list *records,
		  record_list_callback *take, void *context);
