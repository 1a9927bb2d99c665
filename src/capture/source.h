/* Where a recording's records come from: the daemon's probes, or a set of its own. */
#pragma once

#include "capture/remote.h"

/* A zeroed one is closed, and makes every function do nothing. */
struct record_source {
	struct remote *remote;
	struct probes *probes;
	uint32_t recording;
	enum level level;
	int64_t period_ns;
};

/* Root tries the daemon only if WHORL_SOCKET names it. Probes of its own fit `memory_bytes`. */
bool source_open(struct record_source *source, enum level level, bool adopts, size_t memory_bytes,
		 struct record_sink sink, struct error *error);
bool source_take_over(struct record_source *source, int socket, struct record_sink sink,
		      struct error *error);
void source_close(struct record_source *source);

/* Why no more records will come, or NULL. */
const char *source_failure(const struct record_source *source);
/* Why the hook is not active, or NULL if it is. */
const char *source_absence(const struct record_source *source, enum hook hook);
/* Readable when records should be collected; or -1. */
int source_descriptor(const struct record_source *source);

/* As in probes.h. */
bool source_claim(struct record_source *source, pid_t pid, enum claim_kind kind,
		  struct error *error);
void source_adopt(struct record_source *source, const pid_list *pids);
void source_set_period(struct record_source *source, int64_t period_ns);
double source_interrupt_ns(const struct record_source *source);

/* Passes on the records that have arrived. */
void source_collect(struct record_source *source);
/* Waits for the records of all that has happened so far, and passes them on. */
void source_flush(struct record_source *source);
/*
 * Like source_flush, and also reports every thread, every link, and each open file that was used
 * since then.
 */
void source_update(struct record_source *source, int64_t since_ns);
/* As of the last update, at least. */
struct recording_losses source_losses(const struct record_source *source);
uint64_t source_skipped_calls(const struct record_source *source);
void source_publish(struct record_source *source, const struct meters *meters);
