/* Finds out what this machine can measure, by recording a small job of whorl's own. */
#pragma once

#include "capture/collectors/collector.h"
#include "capture/probes/hooks.h"

struct selftest_result {
	const char *name, *gives;
	bool works;
	struct error problem;
};

struct selftest {
	bool has_probes, uses_daemon;
	struct selftest_result results[HOOK_COUNT + COLLECTOR_COUNT];
};

void selftest_run(struct selftest *selftest);
