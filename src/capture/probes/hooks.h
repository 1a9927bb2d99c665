/* The kernel features that the probes use. Each can be switched off, to test its fallback. */
#pragma once

#include "base/error.h"

enum hook {
	HOOK_TASKS,
	HOOK_SCHEDULER,
	HOOK_SAMPLES,
	HOOK_PAGES,
	HOOK_CALLS,
	HOOK_CALL_STARTS,
	HOOK_RINGS,
	HOOK_FAULTS,
	HOOK_SOCKET_LENGTHS,
	HOOK_WALK,
	HOOK_ADOPTION,
	HOOK_TASK_STORAGE,
	HOOK_TASK_REGISTERS,
	HOOK_FIND_VMA,
	HOOK_MAPS_QUERY,
	HOOK_LOOP,
	HOOK_DIRECT_READS,
	HOOK_COUNT,
};

#define HOOK_BIT(hook) (1U << (hook))
#define ESSENTIAL_HOOKS (HOOK_BIT(HOOK_TASKS) | HOOK_BIT(HOOK_SCHEDULER))
/* These add to what the hook on calls counts. */
#define HOOKS_AFTER_CALLS                                                                          \
	(HOOK_BIT(HOOK_CALL_STARTS) | HOOK_BIT(HOOK_RINGS) | HOOK_BIT(HOOK_FAULTS))

#define MAX_HOOK_PROGRAMS 4

struct hook_description {
	const char *name;
	const char *gives;
	const char *without;			     /* what happens where it is missing */
	const char *programs[MAX_HOOK_PROGRAMS + 1]; /* ended by NULL */
	const char *needs;
};

extern const struct hook_description hooks[HOOK_COUNT];

/* The hooks that WHORL_WITHOUT lists. */
bool hooks_switched_off(unsigned *set, struct error *error);
/* Of the hooks that are kernel features and not programs, returns those that this kernel has. */
unsigned hooks_supported_features(void);
/* Whether programs on any event may add to a table that grows. Otherwise the kernel complains. */
bool hooks_may_allocate(void);
