#include "analysis/time/budget.h"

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

/* If no sample divided the running time, a part without time is unmeasured rather than 0. */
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

enum part budget_to_shares(const struct budget *budget, unsigned ambiguous,
			   double shares[PART_COUNT])
{
	struct budget known = *budget;
	bool is_empty = budget_total(budget) <= 0;
	unsigned withheld = ambiguous | unmeasured_parts(budget);

	for (int part = 0; part < PART_UNKNOWN; part++) {
		if (ambiguous & PART_BIT(part)) {
			known.seconds[PART_UNKNOWN] += known.seconds[part];
			known.seconds[part] = 0;
		}
	}
	for (int part = 0; part < PART_COUNT; part++)
		shares[part] =
			is_empty || withheld & PART_BIT(part) ? NAN : budget_share(&known, part);
	return is_empty || ambiguous ? PART_COUNT : budget_largest(&known);
}
