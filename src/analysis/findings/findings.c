#include "analysis/findings/findings.h"

#include "analysis/findings/ranking.h"

static const struct finding_rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "analysis/findings/rules.def"
#undef RULE
};

void describe_findings(const struct diagnosis *job, struct fingerprint_finding_list of_files,
		       bool has_work, struct fingerprint_finding_list *out)
{
	double application_s = fingerprint_application_s(job->fingerprint);
	const struct finding_rule *raised[COUNT_OF(rules) + 1] = {0};
	size_t count = 0;

	*out = of_files;
	schema_start_list(out);
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		AUTO_FINDING struct fingerprint_finding finding = finding_new(rules[i]->id);
		double shortest_s = rules[i]->shortest_run_s ?: SHORTEST_CHECKED_RUN_S;
		bool is_checked = has_work && application_s >= shortest_s;

		if ((is_checked || rules[i]->is_failure) && rules[i]->detect(job, &finding)) {
			finding_insert(out, &finding);
			raised[count++] = rules[i];
		}
	}
	findings_rank(job, out, raised, application_s);
}

void findings_revise_bound(struct fingerprint *fingerprint)
{
	const struct fingerprint_finding *queueing =
		fingerprint_find(fingerprint, oversubscription_rule.id);

	if (fingerprint->bound == PART_SYNCHRONIZATION && queueing &&
	    queueing == fingerprint->findings.items &&
	    2 * fingerprint->cpu.self_queued_s > fingerprint->cpu.run_queue_wait_s)
		fingerprint->bound = PART_CPU_WAIT;
}
