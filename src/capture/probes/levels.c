#include "capture/probes/levels.h"

#include <strings.h>

#include "bpf/records.h"

const char *const level_names[LEVEL_COUNT] = {
	[LEVEL_LIGHT] = "light", [LEVEL_DEFAULT] = "default", [LEVEL_TRACE] = "trace"};

/* The hook on calls counts sockets too. */
const unsigned level_hooks[LEVEL_COUNT] = {
	[LEVEL_LIGHT] = ALL_HOOKS & ~(HOOK_BIT(HOOK_CALLS) | HOOKS_AFTER_CALLS),
	[LEVEL_DEFAULT] = ALL_HOOKS & ~(HOOK_BIT(HOOK_SOCKET_LENGTHS) | HOOK_BIT(HOOK_CALL_STARTS)),
	[LEVEL_TRACE] = ALL_HOOKS & ~HOOK_BIT(HOOK_SOCKET_LENGTHS),
};

enum level level_named(const char *name)
{
	enum level level = 0;

	while (level < LEVEL_COUNT && strcasecmp(name, level_names[level]) != 0)
		level++;
	return level;
}

unsigned level_scope(enum level level)
{
	return (level >= LEVEL_DEFAULT ? SCOPE_CALLS : 0) |
	       (level >= LEVEL_TRACE ? SCOPE_TRACE : 0);
}

enum level level_of_scope(unsigned scope)
{
	return scope & SCOPE_TRACE ? LEVEL_TRACE : scope ? LEVEL_DEFAULT : LEVEL_LIGHT;
}
