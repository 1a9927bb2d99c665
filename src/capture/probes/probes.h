/*
 * The privileged half of capture. It holds one set of probes, serves any number of recordings, and
 * passes each one's records to its sink. It opens no file of a job's and writes none.
 */
#pragma once

#include "capture/probes/collect.h"
#include "capture/probes/loader.h"
#include "capture/probes/recordings.h"

/* For one recording. Without `adopts` they load sooner, and probes_adopt finds nothing. */
struct probes *probes_load(enum level level, bool adopts, size_t memory_bytes, struct error *error);
/* For recordings of any user and level. `sharing` must outlive them. */
struct probes *probes_load_shared(const struct sharing *sharing, opt_in_handler *admit,
				  void *context, struct error *error);
void probes_unload(struct probes *probes);
/* Why the hook is not active at that level, or NULL if it is. */
const char *probes_absence(const struct probes *probes, enum level level, enum hook hook);
/* Readable when records should be collected ahead of time. */
int probes_descriptor(const struct probes *probes);
/*
 * The cost of a sample's interrupt, which the thread cannot count itself, or NAN. Measuring takes 2
 * ms.
 */
double probes_interrupt_ns(const struct probes *probes);

struct probes_limits {
	size_t backlog_bytes, backlog_disk_bytes; /* for records that wait for the recorder */
	size_t percpu_ring_bytes;		  /* for all CPUs together */
	size_t table_soft_bytes; /* beyond it, mapped files get no new entry in the BPF tables */
	size_t table_hard_bytes; /* beyond it, nothing does */
};

/* Until this is called, only the tables' own sizes limit them. */
void probes_limit(struct probes *probes, struct probes_limits limits);
/* The probes' kernel memory, for this many live threads and open files. */
size_t probes_kernel_bytes(struct probes *probes, size_t threads, size_t open_files);

/* System calls on this node, of any process, at which the kernel skipped the level's hook. */
uint64_t probes_skipped_calls(const struct probes *probes, enum level level);
