#include "analysis/findings/finding.h"
#include "analysis/findings/serial_phase.h"
#include "base/units.h"

#define LEAST_WAITING 0.15

/* Waiting through a serial phase has its own finding. */
static bool thread_waits_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double waiting = fingerprint->budget[PART_SYNCHRONIZATION], serial_s;

	out->cost_s = fingerprint_part_s(fingerprint, PART_SYNCHRONIZATION) -
		      serial_phases_cost_s(fingerprint, &serial_s);
	if (!(out->cost_s >= LEAST_WAITING * fingerprint_application_s(fingerprint)))
		return false;
	out->summary = alloc_printf(
		"Threads waited for each other, at locks or barriers, for %s of their time.",
		SHARE_TEXT(waiting));
	out->advice = alloc_string("Try fewer threads. In the code, balance their work "
				   "(schedule(dynamic)) or hold locks for less time.");
	return true;
}

const struct finding_rule thread_waits_rule = {.id = "thread-waits", .detect = thread_waits_detect};
