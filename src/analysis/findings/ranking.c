#include "analysis/findings/ranking.h"

#include <string.h>

#include "base/text.h"

/* A cause with no estimate ranks as if it cost this share of the run. */
#define UNPRICED_SHARE 0.25
/* A symptom that costs more than this many times its cause has other causes too. */
#define MOST_EXPLAINED 2.5
/* These are about wrong results, not speed. */
#define HAZARDS NAME_LIST("overlapping-access")

struct ranked_finding {
	struct fingerprint_finding finding;
	const struct finding_rule *rule;
	double weight_s;
	size_t position;
	const struct ranked_finding *hidden_by;
};

static const struct finding_rule *rule_of(const char *id, const struct finding_rule *const rules[])
{
	static const struct finding_rule plain;

	for (; *rules; rules++)
		if (!strcmp((*rules)->id, id))
			return *rules;
	return &plain;
}

static int compare_weights(const void *a, const void *b)
{
	const struct ranked_finding *first = a, *second = b;

	return ORDER(second->weight_s, first->weight_s) ?: ORDER(first->position, second->position);
}

static bool explains(const struct diagnosis *job, const struct ranked_finding *cause,
		     const struct ranked_finding *symptom)
{
	const char *id = symptom->finding.id;

	if (cause->rule->is_standstill && !symptom->rule->is_failure)
		return !text_is_in(id, HAZARDS);
	/* The test is true if either has no estimate. */
	return text_is_in(id, cause->rule->explains) &&
	       !(symptom->finding.cost_s > MOST_EXPLAINED * cause->finding.cost_s) &&
	       !(cause->rule->is_unrelated && cause->rule->is_unrelated(job, &symptom->finding));
}

/* Of findings that explain each other in a circle, one must stay. */
static bool is_hidden_by(const struct ranked_finding *finding, const struct ranked_finding *cause)
{
	while (finding && finding != cause)
		finding = finding->hidden_by;
	return finding;
}

void findings_rank(const struct diagnosis *job, struct fingerprint_finding_list *findings,
		   const struct finding_rule *const rules[], double application_s)
{
	ARRAY(struct ranked_finding) ranking = {0};

	array_each (finding, findings) {
		const struct finding_rule *rule = rule_of(finding->id, rules);
		double unpriced_s = rule->is_hint ? 0 : UNPRICED_SHARE * application_s;

		finding->cost_s = rule->is_failure ? NAN : finding->cost_s;
		array_push(&ranking,
			   {*finding, rule,
			    rule->is_failure ? INFINITY : either(finding->cost_s, unpriced_s),
			    ranking.count, NULL});
	}
	array_sort(&ranking, compare_weights);
	array_each (cause, &ranking)
		array_each (symptom, &ranking)
			if (!symptom->hidden_by && explains(job, cause, symptom) &&
			    !is_hidden_by(cause, symptom))
				symptom->hidden_by = cause;
	findings->count = 0;
	array_each (ranked, &ranking) {
		if (ranked->hidden_by)
			finding_clear(&ranked->finding);
		else
			findings->items[findings->count++] = ranked->finding;
	}
	array_free(&ranking);
}
