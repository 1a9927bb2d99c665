/*
 * Sweeps the kernel's tables of open files, connections and shared memory, and removes ended
 * entries.
 */
#pragma once

#include "base/packing.h"
#include "bpf/file_records.h"

/* An end is ADDRESS:PORT, NAMESPACE:PID, or a number that stands for a Unix socket. */
struct link {
	uint64_t process;
	uint32_t recording, transport;
	char own[64], other[64]; /* the other is "" without a connection */
	struct link_totals totals;
};

#define NOT_ASKED INT64_MAX
#define RECORDING_IS_OVER INT64_MIN

struct probes_bpf;

struct sweep {
	struct probes_bpf *object;
	uint64_t secret; /* keeps the kernel's addresses out of the links */
	/*
	 * Returns the time since which the recording wants its used entries, or one of the two
	 * constants above.
	 */
	int64_t (*wanted_since_ns)(uint32_t recording, void *context);
	/* Returns whether the link has ended, and may be forgotten. */
	bool (*take_link)(const struct link *link, void *context);
	void *context;
	/* Empties the list of records when it has grown long. May be NULL. */
	void (*take_open_files)(byte_list *records, void *context);
	bool counts_entries; /* as shared probes do, for each user */
};

/* Appends a record for each open file that is wanted. Both return the number of entries. */
size_t tables_sweep_open_files(const struct sweep *sweep, byte_list *records);
size_t tables_sweep_links(const struct sweep *sweep);
void tables_sweep_inodes(const struct sweep *sweep);
