#include "analysis/findings/finding.h"
#include "base/units.h"

#define FEWEST_THROTTLED_PERIODS 0.1

bool finding_is_throttled(const json_t *fingerprint)
{
	return json_number_at(fingerprint, "cpu.throttled_period_share") >=
		       FEWEST_THROTTLED_PERIODS &&
	       json_number_at(fingerprint, "budget.cpu_wait") >= NOTABLE_SHARE;
}

/* Once its quota is spent, the whole job stands still until the next period. */
static bool throttling_detect(const json_t *fingerprint, struct finding *out)
{
	if (!finding_is_throttled(fingerprint))
		return false;

	double wanted = json_number_at(fingerprint, "cpu.cores_wanted");
	double usable = fmin(wanted, json_number_at(fingerprint, "allocation.cpus"));
	double lost = 1 - json_number_at(fingerprint, "cpu.cores_busy") / usable;

	out->cost_s = finding_wall_s(
		fingerprint, fmax(fmin(lost, json_number_at(fingerprint, "budget.cpu_wait")), 0));
	out->summary =
		alloc_printf("A CPU quota of %.3g cores stopped the job in %s of its periods.",
			     json_number_at(fingerprint, "allocation.quota_cores"),
			     SHARE_TEXT(json_number_at(fingerprint, "cpu.throttled_period_share")));
	out->advice = alloc_printf(
		"Raise the limit (such as --cpus) to %.0f, or run no more threads than it allows.",
		fmax(ceil(usable - 0.1), 1));
	return true;
}

const struct finding_rule throttling_rule = {"throttling", throttling_detect};
