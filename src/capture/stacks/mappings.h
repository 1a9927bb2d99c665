/* The executable mappings of one process. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "capture/cpu_limit.h"
#include "capture/stacks/shared_page.h"

struct code_object;

struct mapping {
	uint64_t start, end, file_offset;
	uint64_t inode;
	char *path;
	int64_t seen_ns;
	/* For the user of the mappings to fill. */
	struct code_object *object;
	bool is_unreadable;
};

#define GENERATED_CODE "[generated code]"

typedef ARRAY(struct mapping) mapping_list; /* ascending */

struct mappings {
	mapping_list list;
	mapping_list closed; /* those that the last reading found gone */
	int64_t first_read_ns, read_ns;
	int64_t read_cost_ns;
	bool has_missed; /* the last reading found no file at the address that it was made for */
	struct shared_page updated;
};

struct code_address {
	pid_t pid;
	uint64_t address;
	int64_t time_ns; /* when the process was there */
	bool is_wait;
};

struct mapping_finder {
	struct cpu_limit *cpu_limit;
	bool may_query;	  /* the kernel supports PROCMAP_QUERY */
	bool was_refused; /* is set when a mapping stays unknown for want of CPU time */
};

/* Asks the kernel where what is known may be out of date. The result lasts until the next call. */
struct mapping *mappings_locate(struct mappings *mappings, struct mapping_finder *finder,
				const struct code_address *code);
/* Keeps what it has when the process is gone. */
void mappings_read(struct mappings *mappings, pid_t pid);
/* Starts a forked child's mappings, which must be empty, as its parent's. */
void mappings_inherit(struct mappings *mappings, const struct mappings *parent);
void mappings_parse(struct mappings *mappings, char *text);
/* A record may be older than the last reading, and name a library that has been closed since. */
struct mapping *mappings_find(const struct mappings *mappings, uint64_t address, int64_t time_ns);
/* Whether it is anonymous memory, as a JIT compiler writes its code to. */
bool mapping_is_generated(const struct mapping *mapping);
/* Has the next lookup check the file at that address, unless that was done lately. Returns which.
 */
bool mappings_doubt(struct mappings *mappings, uint64_t address, int64_t time_ns);
/* Leaves them empty, and fit to be used again. */
void mappings_free(struct mappings *mappings);
