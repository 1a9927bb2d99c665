/* Uses of files that are counted together, and their sums. */
#pragma once

#include "analysis/files/table.h"

struct file_member {
	uint64_t key;  /* equal within a group */
	uint32_t row;  /* its index in the table */
	uint32_t name; /* of its group's file, directory or mount */
	const struct profile_use *use;
};

/* Its members are in the order of their rows. One with none is the table's remainder. */
struct file_group {
	const struct file_member *members;
	size_t count;
};

#define file_each_member(member, group)                                                            \
	for (const struct file_member *(member) = (group).members;                                 \
	     (member) && (member) < (group).members + (group).count; (member)++)

struct file_sums {
	const struct file_table *table;
	struct file_group group;
	struct usage done;
	uint64_t failed_calls, failed_ns;
	struct span time;
	uint64_t paths;
	uint32_t busiest_process; /* of the member with the most time, or else the most calls */
	/* The bytes read whose page cache state is known, and the hits among those. */
	double checked_bytes, cached_bytes;
	const char *gap;     /* why calls and bytes are too low, or NULL */
	bool lacks_metadata; /* opens, metadata calls and failures are too low */
};

void file_group_sum(const struct file_table *table, struct file_group group,
		    struct file_sums *sums);

/* On how many nodes it was used. */
int file_group_nodes(const struct file_table *table, struct file_group group);

/* Whether the process took data from the file or put data into it, by call or through a mapping. */
bool usage_moves_data(const struct usage *usage, enum operation direction);
