#include "analysis/findings/serial_phase.h"

#include "analysis/findings/finding.h"
#include "analysis/time/budget.h"
#include "base/units.h"

#define ONE_BUSY_CORE 0.6

static double length_of(const struct fingerprint_phase *phase)
{
	return phase->end_s - phase->start_s;
}

double serial_phases_cost_s(const struct fingerprint *fingerprint, double *serial_s)
{
	double parallel_s = 0, parallel_core_s = 0;

	*serial_s = 0;
	array_each (phase, &fingerprint->phases) {
		double cores = phase->cores_working;

		if (cores >= PARALLEL_CORES) {
			parallel_s += length_of(phase);
			parallel_core_s += length_of(phase) * cores;
		} else if (cores >= ONE_BUSY_CORE && cores <= SERIAL_CORES &&
			   phase->budget[PART_CPU_WAIT] < 0.25) {
			*serial_s += length_of(phase);
		}
	}
	if (parallel_s < NOTABLE_SHARE * fingerprint_application_s(fingerprint))
		return 0;
	return *serial_s * (1 - parallel_s / parallel_core_s);
}

/* More cores shorten only the rest, so this part soon sets the run time. */
static bool serial_phase_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double serial_s;

	out->cost_s = serial_phases_cost_s(fingerprint, &serial_s);
	if (!(out->cost_s >= NOTABLE_SHARE * fingerprint_application_s(fingerprint)))
		return false;
	out->summary =
		alloc_printf("Only one core worked for %s, which is %s of the run.",
			     SECONDS_TEXT(serial_s), SHARE_TEXT(serial_s / fingerprint->wall_s));
	out->advice = alloc_string("More cores will not shorten that part. Make it parallel, or "
				   "run it as a separate job on one core.");
	return true;
}

const struct finding_rule serial_phase_rule = {.id = "serial-phase", .detect = serial_phase_detect};
