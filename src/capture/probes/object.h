/* The probes' object: which build of it to open, and its constants and the sizes of its maps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/records.h"
#include "capture/probes/hooks.h"

#define MAX_SHARED_RECORDINGS 2048
#define NO_OPT_IN (-1)

/* For probes that serve many users. */
struct sharing {
	uint32_t max_entries_per_user[SHARED_TABLE_COUNT]; /* by each */
	int opted_in_scope;				   /* or NO_OPT_IN */
	uint64_t opt_in_cgroup;				   /* its id, or 0 */
};

struct object_options {
	unsigned hooks;
	const struct sharing *sharing; /* NULL for one recording */
	size_t memory_bytes;	       /* the limit of the recorder */
};

struct probes_bpf;

/* `types` is a file that has the kernel's types by the time of loading. Sets errno. */
struct probes_bpf *object_open(const struct object_options *options, int types);
/* The object then loads the programs of those hooks and no others. */
void object_choose_programs(struct probes_bpf *object, unsigned chosen);
/* Makes the ring buffer, which is slow enough to do beside the opening. Returns a descriptor. */
int object_make_ring(const struct object_options *options);
/* Makes `object` use the maps of `loaded`. Returns 0 or a negative errno. */
int object_share_maps(struct probes_bpf *object, const struct probes_bpf *loaded);
