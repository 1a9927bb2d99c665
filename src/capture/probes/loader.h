/* Loads and attaches as many of the wanted hooks as the kernel accepts. */
#pragma once

#include "capture/probes/kernel_types.h"
#include "capture/probes/object.h"
#include "capture/probes/sampler.h"

struct loaded_program {
	int descriptor, link; /* or negative */
};

struct loaded_probes {
	struct probes_bpf *object; /* has the maps, and no programs */
	struct loaded_program programs[HOOK_COUNT][MAX_HOOK_PROGRAMS];
	struct sampler samplers[SAMPLED_EVENTS];
	struct object_options options;
	unsigned hooks, attached;
	char *absences[HOOK_COUNT]; /* why a wanted hook is not among them */
	/* Until the postponed hooks have been loaded: */
	unsigned postponed;
	struct verifier *verifier;
	struct kernel_types types;
};

static inline enum hook sampler_hook(enum sampled_event event)
{
	return event == SAMPLED_CLOCK ? HOOK_SAMPLES : HOOK_FAULTS;
}

/* Keeps libbpf from printing, unless WHORL_DEBUG is set. */
void loader_silence_libbpf(void);
/*
 * Fails only if an essential hook is missing; unload it then too. Hooks that a new job cannot need
 * yet go on loading, and count as present until the kernel refuses them.
 */
bool loader_load(struct loaded_probes *loaded, struct object_options options, struct error *error);
/* Waits for those hooks, and attaches them. */
void loader_finish(struct loaded_probes *loaded);
/*
 * Attaches the wanted ones among the loaded hooks, and detaches the others. Samplers restart with
 * no CPUs.
 */
bool loader_attach(struct loaded_probes *loaded, unsigned wanted, struct error *error);
/* Begins a walk with one of a hook's iterators. Returns a descriptor to read, or -1. */
int loader_iterate(const struct loaded_probes *loaded, enum hook hook, size_t program);
void loader_unload(struct loaded_probes *loaded);
/* How often the kernel skipped one of a hook's programs. */
uint64_t loader_skipped_runs(const struct loaded_probes *loaded, enum hook hook);
