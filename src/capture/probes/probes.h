/*
 * The privileged half of capture. It holds one set of probes, serves any number of recordings, and
 * passes each one's records to its sink. It opens no file of a job's and writes none.
 */
#pragma once

#include "capture/probes/loader.h"
#include "capture/probes/tables.h"
#include "host/process.h"

enum level {
	LEVEL_LIGHT,
	LEVEL_DEFAULT,
	LEVEL_TRACE,
	LEVEL_COUNT,
};

extern const char *const level_names[LEVEL_COUNT];

/* LEVEL_COUNT for any other name. */
enum level level_named(const char *name);
unsigned level_scope(enum level level);

/* A record lasts until the function returns. */
struct record_sink {
	void (*take)(const struct record *record, void *context);
	void (*take_file)(const struct file_record *record, void *context);
	/* Returns whether the link is over, and may be forgotten. */
	bool (*take_link)(const struct link *link, void *context);
	void *context;
};

/* Gives a sink for a recording that the kernel has begun with this record. All zeroes ends it. */
typedef struct record_sink newcomer_greeter(const struct record *first, const struct terms *terms,
					    void *context);

struct probes;

/* For one recording. Without `adopts` they load sooner, and probes_adopt finds nothing. */
struct probes *probes_load(enum level level, bool adopts, size_t memory_bytes, struct error *error);
/* For recordings of any user and level. `sharing` must outlive them. */
struct probes *probes_load_shared(const struct sharing *sharing, newcomer_greeter *greet,
				  void *context, struct error *error);
void probes_unload(struct probes *probes);
/* NULL when the hook is at work at that level. */
const char *probes_absence(const struct probes *probes, enum level level, enum hook hook);
/* Readable when records should be collected ahead of time. */
int probes_descriptor(const struct probes *probes);

/* Returns the recording's id, or 0. `viewer` is the PID namespace for the ids in its records. */
uint32_t probes_begin(struct probes *probes, enum level level, uid_t owner, uint32_t viewer,
		      struct record_sink sink, struct error *error);
/* What it had in the kernel goes at the next probes_collect_all. */
void probes_end(struct probes *probes, uint32_t id);
/* Detaches the hooks that no recording needs. Comes after probes_collect_all. */
void probes_rest(struct probes *probes);
/* Follows the next child of the process's first thread, or its next program, from the exec on. */
bool probes_claim(struct probes *probes, uint32_t recording, pid_t pid, enum claim_kind kind,
		  struct error *error);
/* Follows running processes from now on, unless another recording does. */
bool probes_adopt(struct probes *probes, uint32_t recording, const pid_list *pids,
		  struct error *error);
/* The timer runs at the shortest period that any recording asks for. */
void probes_pace(struct probes *probes, uint32_t id, int64_t period_ns);
/* What each sample costs a thread, beyond what the thread counts itself. Takes 2 ms. Or NAN. */
double probes_interrupt_ns(const struct probes *probes);

struct probes_limits {
	size_t backlog_bytes, backlog_disk_bytes;
	size_t own_ring_bytes; /* of all CPUs' together */
	size_t crowded_bytes;  /* of the tables, beyond which mapped files get no new entry */
	size_t table_bytes;    /* beyond which nothing does */
};

/* Until this is called, only the tables' own sizes limit them. */
void probes_limit(struct probes *probes, struct probes_limits limits);
/* What they take in the kernel, with so many living threads and open files. */
size_t probes_kernel_bytes(struct probes *probes, size_t threads, size_t open_files);

void probes_collect(struct probes *probes);
/* Asks for its threads, its links, and each open file that was used since then. */
void probes_ask(struct probes *probes, uint32_t id, int64_t since_ns);
/* Also passes on what was asked for. */
void probes_collect_all(struct probes *probes);
struct recording_losses probes_losses(const struct probes *probes, uint32_t recording);
/* System calls on this node, of any process, at which the kernel skipped the level's hook. */
uint64_t probes_skipped_calls(const struct probes *probes, enum level level);

void losses_add(struct recording_losses *sum, struct recording_losses more);
