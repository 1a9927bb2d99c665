#include "analysis/findings/finding.h"
#include "analysis/study.h"
#include "base/units.h"

#define ONE_BUSY_CORE 0.6

static double length_of(const json_t *phase)
{
	return json_number_at(phase, "end_s") - json_number_at(phase, "start_s");
}

double finding_serial_cost_s(const json_t *fingerprint, double *serial_s)
{
	double parallel_s = 0, parallel_core_s = 0;
	json_t *phase;
	size_t index;

	*serial_s = 0;
	json_array_foreach (json_at(fingerprint, "phases"), index, phase) {
		double cores = json_number_at(phase, "cores_working");

		if (cores >= PARALLEL_CORES) {
			parallel_s += length_of(phase);
			parallel_core_s += length_of(phase) * cores;
		} else if (cores >= ONE_BUSY_CORE && cores <= SERIAL_CORES &&
			   json_number_at(phase, "budget.cpu_wait") < 0.25) {
			*serial_s += length_of(phase);
		}
	}
	if (parallel_s < finding_wall_s(fingerprint, NOTABLE_SHARE))
		return 0;
	return *serial_s * (1 - parallel_s / parallel_core_s);
}

/* More cores shorten only the rest, so this part soon sets the run time. */
static bool serial_phase_detect(const json_t *fingerprint, struct finding *out)
{
	double serial_s;

	out->cost_s = finding_serial_cost_s(fingerprint, &serial_s);
	if (!(out->cost_s >= finding_wall_s(fingerprint, NOTABLE_SHARE)))
		return false;
	out->summary =
		alloc_printf("For %s, %s of the run, only one core worked.", SECONDS_TEXT(serial_s),
			     SHARE_TEXT(serial_s / json_number_at(fingerprint, "wall_s")));
	out->advice = alloc_string("More cores will not shorten that part. Make it parallel, or "
				   "run it as a separate job on one core.");
	return true;
}

const struct finding_rule serial_phase_rule = {"serial-phase", serial_phase_detect};
