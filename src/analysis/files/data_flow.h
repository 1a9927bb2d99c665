/* Which programs passed data to which through one file. */
#pragma once

#include "analysis/files/group.h"

struct data_flow {
	const char *writer, *reader;
	double write_bytes, read_bytes; /* NAN where they would be short */
	uint64_t written_ns;		/* when the writer began */
};

typedef ARRAY(struct data_flow) data_flow_list;

/* The group is the uses of one file, under all its names. Replaces what is in the list. */
void data_flows_find(const struct file_table *table, struct file_group group,
		     data_flow_list *found);
