/* The recordings that one set of probes serves, and the processes that each has claimed. */
#pragma once

#include "capture/probes/levels.h"
#include "capture/probes/sink.h"

struct probes;
struct recording;

/*
 * Returns the recording's id, or 0. Its records have the ids of the PID namespace `id_namespace`.
 */
uint32_t probes_begin(struct probes *probes, enum level level, uid_t owner, uint32_t id_namespace,
		      struct record_sink sink, struct error *error);
/* The recording's entries in the kernel are removed at the next probes_collect_all. */
void probes_end(struct probes *probes, uint32_t id);
/* Detaches the hooks that no recording needs. Comes after probes_collect_all. */
void probes_detach_unused(struct probes *probes);
/* Follows the next child of the process's first thread, or its next program, from the exec on. */
bool probes_claim(struct probes *probes, uint32_t recording, pid_t pid, enum claim_kind kind,
		  struct error *error);
/* The timer runs at the shortest period that any recording asks for. */
void probes_set_period(struct probes *probes, uint32_t id, int64_t period_ns);
struct recording_losses probes_losses(const struct probes *probes, uint32_t recording);
void losses_add(struct recording_losses *sum, struct recording_losses more);

/* The rest is for this folder alone. */

/* Registers a recording that the kernel began by itself. NULL if it is refused. */
struct recording *recordings_admit(struct probes *probes, const struct record *record);
bool recordings_put_claim(struct probes *probes, pid_t pid, struct process_claim claim,
			  struct error *error);
void recordings_withdraw_claim(struct probes *probes, uint32_t recording, pid_t pid);
void recordings_free(struct probes *probes);
