#include "analysis/findings/findings.h"

#include "analysis/findings/finding.h"

/* A shorter job is mostly start-up, and has little to lose. */
#define SHORTEST_JOB_S 1.0

static const struct finding_rule *const rules[] = {
	&throttling_rule,   &oversubscription_rule, &imbalance_rule,
	&mpi_overhead_rule, &serial_phase_rule,	    &thread_waits_rule,
	&scalar_code_rule,  &narrow_vectors_rule,   &idle_cores_rule,
};

void findings_add_for_time(struct fingerprint *fingerprint)
{
	if (!(fingerprint_application_s(fingerprint) >= SHORTEST_JOB_S))
		return;
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		AUTO_FINDING struct fingerprint_finding finding = finding_new(rules[i]->id);

		if (rules[i]->detect(fingerprint, &finding))
			finding_insert(&fingerprint->findings, &finding);
	}
}

void findings_add_failure(struct fingerprint *fingerprint)
{
	AUTO_FINDING struct fingerprint_finding finding = finding_new(out_of_memory_rule.id);

	/* An infinite cost sorts first, and is then stored as null. */
	finding.cost_s = INFINITY;
	if (out_of_memory_rule.detect(fingerprint, &finding))
		finding_insert(&fingerprint->findings, &finding);
}
