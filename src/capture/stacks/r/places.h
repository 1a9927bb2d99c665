/*
 * Tells where in its script an R process is. That is read when a sample arrives, up to a tenth of a
 * second after it was taken, so it is not part of the sample's stack: see call_tree.h.
 */
#pragma once

#include "bpf/stack_records.h"
#include "capture/locations.h"
#include "capture/stacks/call_nodes.h"
#include "capture/stacks/frames.h"
#include "capture/stacks/r/script_files.h"

struct r_places {
	struct locations *locations;
	struct map processes;
	struct r_script_files files;
};

void r_places_init(struct r_places *places, struct locations *locations);
void r_places_free(struct r_places *places);
/* Adds up to two locations at the outer end of the path of a CPU sample in R. */
void r_places_add(struct r_places *places, const struct stack_record *record,
		  const struct stack_frames *frames, location_list *path);
