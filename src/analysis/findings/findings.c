#include "analysis/findings/findings.h"

#include "analysis/findings/ranking.h"

static const struct finding_rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "analysis/findings/rules.def"
#undef RULE
	NULL,
};

void describe_findings(const struct diagnosis *job, struct fingerprint_finding_list of_files,
		       bool has_work, struct fingerprint_finding_list *out)
{
	double application_s = fingerprint_application_s(job->fingerprint);
	bool is_checked = has_work && application_s >= SHORTEST_CHECKED_RUN_S;

	*out = of_files;
	schema_start_list(out);
	for (const struct finding_rule *const *rule = rules; *rule; rule++) {
		AUTO_FINDING struct fingerprint_finding finding = finding_new((*rule)->id);

		if ((is_checked || (*rule)->is_failure) && (*rule)->detect(job, &finding))
			finding_insert(out, &finding);
	}
	findings_rank(out, rules, application_s);
}
