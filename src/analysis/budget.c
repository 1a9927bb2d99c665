#include "analysis/budget.h"

#define NOTABLE_UNKNOWN 0.01
#define SAMPLED_PARTS (PART_BIT(PART_UNKNOWN) - 1 - PART_BIT(PART_CPU_WAIT) - PART_BIT(PART_IDLE))

void budget_add(struct budget *sum, const struct budget *more, double factor)
{
	for (int part = 0; part < PART_COUNT; part++)
		sum->seconds[part] += more->seconds[part] * factor;
}

double budget_total(const struct budget *budget)
{
	double total = 0;

	for (int part = 0; part < PART_COUNT; part++)
		total += budget->seconds[part];
	return total;
}

double budget_share(const struct budget *budget, enum part part)
{
	return budget->seconds[part] > 0 ? budget->seconds[part] / budget_total(budget) : 0;
}

enum part budget_largest(const struct budget *budget)
{
	enum part largest = PART_UNKNOWN;

	for (int part = 0; part < PART_COUNT; part++)
		if (budget->seconds[part] > budget->seconds[largest])
			largest = part;
	return largest;
}

/* Where no sample divided the running time, a part that got none of it was not measured. */
static unsigned unmeasured_parts(const struct budget *budget)
{
	unsigned parts = 0;

	if (budget->seconds[PART_COMPUTE] + budget->seconds[PART_MEMORY] > 0 ||
	    budget_share(budget, PART_UNKNOWN) < NOTABLE_UNKNOWN)
		return 0;
	/* There were samples, but too few in the program's own code. */
	if (budget->seconds[PART_SYSTEM] > budget->seconds[PART_UNKNOWN])
		return PART_BIT(PART_COMPUTE) | PART_BIT(PART_MEMORY);
	for (int part = 0; part < PART_COUNT; part++)
		parts |= budget->seconds[part] > 0 ? 0 : PART_BIT(part);
	return parts & SAMPLED_PARTS;
}

void budget_describe(const struct budget *budget, unsigned blurred, json_t *object)
{
	struct budget known = *budget;
	json_t *shares = json_object();
	bool is_empty = budget_total(budget) <= 0;
	unsigned withheld = blurred | unmeasured_parts(budget);

	for (int part = 0; part < PART_UNKNOWN; part++) {
		if (blurred & PART_BIT(part)) {
			known.seconds[PART_UNKNOWN] += known.seconds[part];
			known.seconds[part] = 0;
		}
	}
	for (int part = 0; part < PART_COUNT; part++)
		json_object_set_new(shares, part_names[part],
				    json_figure(is_empty || withheld & PART_BIT(part)
							? NAN
							: budget_share(&known, part)));
	json_object_set_new(
		object, "bound",
		json_text(is_empty || blurred ? NULL : part_names[budget_largest(&known)]));
	json_object_set_new(object, "budget", shares);
}
