/* Stores each place in code once, with its functions and source lines. */
#pragma once

#include "base/id_table.h"
#include "model/profile_writer.h"

/* A function at a location. The paths may be NULL, and the lines 0. */
struct source_line {
	enum language language;
	const char *function;
	const char *declared_file, *file;
	int32_t declared_line, line;
};

struct locations {
	struct profile_writer *writer;
	struct id_table ids; /* of locations, functions and sources */
	int32_t last_location, last_function, last_source;
	size_t text_bytes; /* stored since the last pruning */
};

/*
 * `key` is any well-mixed hash that tells a location from all others. Returns 0 for a new one. Do
 * not keep ids between samples, since unused locations are pruned.
 */
int32_t locations_find(const struct locations *locations, uint64_t key);
int32_t locations_add(struct locations *locations, uint64_t key, int32_t object, uint64_t offset);
/* The lines come innermost first. It does no harm if the location has been pruned. */
void locations_name(struct locations *locations, int32_t location, const struct source_line *lines,
		    size_t count);

bool locations_need_pruning(const struct locations *locations);
/* Deletes those that the profile no longer uses. The rest are stored again when next seen. */
void locations_prune(struct locations *locations);
void locations_free(struct locations *locations);
