#include "analysis/findings/finding.h"

#include <string.h>

#define MAX_FUNCTIONS 5

struct fingerprint_finding finding_new(const char *id)
{
	struct fingerprint_finding finding;

	schema_init(fingerprint_finding_schema(), &finding);
	finding.id = alloc_string(id);
	return finding;
}

void finding_clear(struct fingerprint_finding *finding)
{
	schema_clear(fingerprint_finding_schema(), finding);
}

void finding_add_function(struct fingerprint_finding *finding, const char *name)
{
	array_each (known, &finding->functions)
		if (!strcmp(*known, name))
			return;
	if (finding->functions.count < MAX_FUNCTIONS)
		array_push(&finding->functions, {alloc_string(name)});
}

void finding_set_variable(struct fingerprint_finding *finding, const char *name, const char *value)
{
	struct fingerprint_variable *variable =
		schema_append(fingerprint_variable, &finding->change.environment);

	variable->name = alloc_string(name);
	variable->value = alloc_string(value);
}

void finding_insert(struct fingerprint_finding_list *findings,
		    const struct fingerprint_finding *finding)
{
	struct fingerprint_finding *row = schema_append(fingerprint_finding, findings);

	for (; row > findings->items && fmax(row[-1].cost_s, 0) < fmax(finding->cost_s, 0); row--)
		row[0] = row[-1];
	schema_copy(fingerprint_finding_schema(), row, finding);
	schema_start_list(&row->paths);
	schema_start_list(&row->functions);
	schema_normalize(fingerprint_finding_schema(), row);
}
