#include "analysis/findings/findings.h"

#include <string.h>

#include "analysis/findings/finding.h"
#include "base/text.h"

static const struct finding_rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "analysis/findings/rules.def"
#undef RULE
};

static bool apply(const struct finding_rule *rule, const struct diagnosis *job,
		  struct fingerprint_finding_list *findings)
{
	AUTO_FINDING struct fingerprint_finding finding = finding_new(rule->id);

	if (!rule->detect(job, &finding))
		return false;
	/* An infinite cost sorts first, and is stored as null. */
	if (rule->is_failure)
		finding.cost_s = INFINITY;
	finding_insert(findings, &finding);
	return true;
}

static void drop_symptoms(const struct finding_rule *cause,
			  struct fingerprint_finding_list *findings)
{
	size_t kept = 0;

	array_each (finding, findings) {
		if (text_is_in(finding->id, cause->explains))
			finding_clear(finding);
		else
			findings->items[kept++] = *finding;
	}
	findings->count = kept;
}

void describe_findings(const struct diagnosis *job, struct fingerprint_finding_list of_files,
		       bool has_work, struct fingerprint_finding_list *out)
{
	bool is_checked =
		has_work && fingerprint_application_s(job->fingerprint) >= SHORTEST_CHECKED_RUN_S;
	bool is_raised[COUNT_OF(rules)] = {0};

	*out = of_files;
	schema_start_list(out);
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		is_raised[i] = (is_checked || rules[i]->is_failure) && apply(rules[i], job, out);
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (is_raised[i] && rules[i]->explains)
			drop_symptoms(rules[i], out);
}
