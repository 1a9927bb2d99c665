/* How much a recording takes in: the levels behind --light and --trace, and their hooks. */
#pragma once

#include "capture/probes/hooks.h"

#define ALL_HOOKS (HOOK_BIT(HOOK_COUNT) - 1)

enum level {
	LEVEL_LIGHT,
	LEVEL_DEFAULT,
	LEVEL_TRACE,
	LEVEL_COUNT,
};

extern const char *const level_names[LEVEL_COUNT];
extern const unsigned level_hooks[LEVEL_COUNT];

/* LEVEL_COUNT for any other name. */
enum level level_named(const char *name);
/* These convert to and from the bits of `enum scope`, which the probes use. */
unsigned level_scope(enum level level);
enum level level_of_scope(unsigned scope);
