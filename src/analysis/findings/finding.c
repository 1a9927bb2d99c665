#include "analysis/findings/finding.h"

#include <string.h>

#include "analysis/findings/files/rule.h"

/* A shorter job is mostly start-up, and has little to lose. */
#define SHORTEST_JOB_S 1.0

static const struct finding_rule *const rules[] = {
	&throttling_rule,   &oversubscription_rule, &imbalance_rule,
	&mpi_overhead_rule, &serial_phase_rule,	    &thread_waits_rule,
	&scalar_code_rule,  &narrow_vectors_rule,   &idle_cores_rule,
};

double finding_wall_s(const json_t *fingerprint, double share)
{
	return share * (legacy_seen_s(fingerprint) -
			fmax(json_number_at(fingerprint, "runtime.startup_s"), 0));
}

double finding_part_s(const json_t *fingerprint, const char *key)
{
	double total_s = isnan(json_number_at(fingerprint, key)) ? NAN : 0;
	json_t *bin;
	size_t index;

	json_array_foreach (json_at(fingerprint, "timeline"), index, bin)
		total_s += fmax(json_number_at(bin, key), 0) *
			   (json_number_at(bin, "end_s") - json_number_at(bin, "start_s"));
	return total_s;
}

double finding_cost_s(const json_t *fingerprint, const char *id)
{
	json_t *finding;
	size_t index;

	json_array_foreach (json_at(fingerprint, "findings"), index, finding)
		if (!strcmp(json_text_at(finding, "id"), id))
			return fmax(json_number_at(finding, "cost_s"), 0);
	return 0;
}

static void insert_by_cost(json_t *findings, const char *id, const struct finding *finding)
{
	size_t place = 0;

	while (place < json_array_size(findings) &&
	       fmax(json_number_at(json_array_get(findings, place), "cost_s"), 0) >=
		       fmax(finding->cost_s, 0))
		place++;
	json_array_insert_new(findings, place,
			      json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "id", id, "paths",
					json_incref(finding->paths) ?: json_array(), "place",
					json_text(finding->place), "cost_s",
					json_figure(finding->cost_s), "summary",
					json_text(finding->summary), "advice",
					json_text(finding->advice), "evidence",
					json_incref(finding->evidence) ?: json_object()));
}

void finding_hand_in(json_t *fingerprint, const char *id, struct finding *finding)
{
	if (id)
		insert_by_cost(json_at(fingerprint, "findings"), id, finding);
	free(finding->summary);
	free(finding->advice);
	free(finding->place);
	json_decref(finding->paths);
	json_decref(finding->evidence);
}

void findings_describe(const struct study *study)
{
	json_t *fingerprint = study->fingerprint;

	legacy_set(fingerprint, "findings", json_array());
	file_findings_describe(study);
	for (size_t i = 0; i < COUNT_OF(rules) && finding_wall_s(fingerprint, 1) >= SHORTEST_JOB_S;
	     i++) {
		struct finding finding = {.cost_s = NAN};
		bool is_raised = rules[i]->detect(fingerprint, &finding);

		finding_hand_in(fingerprint, is_raised ? rules[i]->id : NULL, &finding);
	}
}

void findings_lead_with_failure(json_t *fingerprint)
{
	struct finding finding = {.cost_s = INFINITY};
	bool is_raised = out_of_memory_rule.detect(fingerprint, &finding);

	finding_hand_in(fingerprint, is_raised ? out_of_memory_rule.id : NULL, &finding);
}
