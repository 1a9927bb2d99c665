/* The facts, absences and readings of a merged profile. */
#pragma once

#include "base/text_index.h"
#include "model/merge/input.h"
#include "model/profile_writer.h"

/* A zeroed one is empty. */
struct merged_readings {
	struct text_index keys;
	ARRAY(struct profile_reading) rows;
};

void facts_merge(struct profile_writer *writer, const merge_input_list *inputs, int node_count);

/* `is_overlapped` tells that a longer recording covers the same node at the same time. */
void facts_add_readings(struct merged_readings *readings, const struct profile *profile,
			const char *node, bool is_overlapped);
/* Also frees them. */
void facts_store_readings(struct profile_writer *writer, struct merged_readings *readings);
