/* Loads and attaches as many of the wanted hooks as the kernel accepts. */
#pragma once

#include <stdint.h>

#include "bpf/records.h"
#include "capture/probes/hooks.h"
#include "capture/probes/sampler.h"

#define MAX_SHARED_RECORDINGS 2048
#define NO_OPT_IN (-1)

/* For probes that serve many users. */
struct sharing {
	uint32_t max_entries_per_user[SHARED_TABLE_COUNT]; /* by each */
	int opted_in_scope;				   /* or NO_OPT_IN */
	uint64_t opt_in_cgroup;				   /* its id, or 0 */
};

struct probes_bpf;

struct loaded_probes {
	struct probes_bpf *object;		/* has the maps, and no programs */
	struct probes_bpf *holders[HOOK_COUNT]; /* copies of it with each hook's programs */
	struct sampler samplers[SAMPLED_EVENTS];
	const struct sharing *sharing; /* NULL for one recording */
	size_t memory_bytes;
	unsigned hooks, attached;
	char *absences[HOOK_COUNT]; /* why a wanted hook is not among them */
};

static inline enum hook sampler_hook(enum sampled_event event)
{
	return event == SAMPLED_CLOCK ? HOOK_SAMPLES : HOOK_FAULTS;
}

/* Keeps libbpf from printing, unless WHORL_DEBUG is set. */
void loader_silence_libbpf(void);
/* Fails only if an essential hook is missing. `memory_bytes` is the recorder's memory limit. */
bool loader_load(struct loaded_probes *loaded, unsigned wanted, const struct sharing *sharing,
		 size_t memory_bytes, struct error *error);
/*
 * Attaches the wanted ones among the loaded hooks, and detaches the others. Samplers restart with
 * no CPUs.
 */
bool loader_attach(struct loaded_probes *loaded, unsigned wanted, struct error *error);
void loader_unload(struct loaded_probes *loaded);
/* How often the kernel skipped one of a hook's programs. */
uint64_t loader_skipped_runs(const struct loaded_probes *loaded, enum hook hook);
