#include "analysis/findings/findings.h"

#include "analysis/findings/finding.h"

static const struct finding_rule *const rules[] = {
	&throttling_rule,   &oversubscription_rule, &imbalance_rule,
	&mpi_overhead_rule, &serial_phase_rule,	    &thread_waits_rule,
	&scalar_code_rule,  &narrow_vectors_rule,   &idle_cores_rule,
};

/* `cost_s` is the cost unless the rule sets one. */
static void apply(const struct finding_rule *rule, double cost_s, struct fingerprint *fingerprint)
{
	AUTO_FINDING struct fingerprint_finding finding = finding_new(rule->id);

	finding.cost_s = cost_s;
	if (rule->detect(fingerprint, &finding))
		finding_insert(&fingerprint->findings, &finding);
}

void describe_findings(struct fingerprint *fingerprint, struct fingerprint_finding_list of_files,
		       bool has_work)
{
	fingerprint->findings = of_files;
	schema_start_list(&fingerprint->findings);
	if (has_work && fingerprint_application_s(fingerprint) >= SHORTEST_CHECKED_RUN_S)
		for (size_t i = 0; i < COUNT_OF(rules); i++)
			apply(rules[i], NAN, fingerprint);
	/* What killed the job comes first: an infinite cost sorts there, and is stored as null. */
	apply(&out_of_memory_rule, INFINITY, fingerprint);
}
