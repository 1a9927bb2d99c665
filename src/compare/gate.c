#include "compare/gate.h"

#include <string.h>

#include "base/quantity.h"

static void read_amount(struct gate *gate, enum unit unit)
{
	const char *value = gate->condition.value;
	bool is_signed = *value == '+' || *value == '-', is_negative = *value == '-';

	value += is_signed;
	if (strchr(value, '%') && unit != UNIT_OF_SHARE) {
		gate->kind = GATE_RELATIVE_CHANGE;
		gate->amount = quantity_percent(value) / 100;
		/* An unsigned "<10%" means a fall of more than 10%. */
		is_negative |= !is_signed && gate->condition.relations & RELATION_BELOW;
	} else {
		gate->kind = is_signed ? GATE_CHANGE : GATE_LEVEL;
		gate->amount = unit_parse(unit, value);
	}
	gate->amount *= is_negative ? -1 : 1;
}

bool gate_parse(struct gate *gate, const char *text, measure_list *measures, struct error *error)
{
	*gate = (struct gate){.text = text, .kind = GATE_NEW_FINDING};
	if (!strcasecmp(text, "new-finding"))
		return true;
	if (!condition_parse(&gate->condition, text, "wall_s>10%", error))
		return false;
	if (!strcmp(gate->condition.key, "distance")) {
		gate->kind = GATE_DISTANCE;
		gate->amount = quantity_number(gate->condition.value);
	} else {
		gate->measure = measures_obtain(measures, gate->condition.key, error);
		if (gate->measure < 0)
			return false;
		read_amount(gate, measures->items[gate->measure].unit);
	}
	if (!isnan(gate->amount))
		return true;
	error_set(error, "cannot use '%s' as an amount of %s", gate->condition.value,
		  gate->condition.key);
	return error_remedy(error,
			    "Write a change like 10%% or +30s, or a level like 1h, 4G or 0.8.");
}

static struct gate_result outcome(const struct gate *gate, bool has_failed, char *reason)
{
	return (struct gate_result){gate, has_failed, reason};
}

static bool holds_between(const struct gate *gate, double before, double after)
{
	return condition_holds(
		&gate->condition,
		ORDER(after - before,
		      gate->amount * (gate->kind == GATE_RELATIVE_CHANGE ? before : 1)));
}

/* With two repeats, the confidence interval is wide enough to hide a tenfold change. */
static bool holds_for_every_pair(const struct gate *gate, const struct moments *before,
				 const struct moments *after)
{
	return holds_between(gate, before->most, after->least) &&
	       holds_between(gate, before->least, after->most);
}

static struct gate_result evaluate_figure(const struct gate *gate, const struct variant *before,
					  const struct variant *after)
{
	const struct compared_measure *measure = &after->measures->items[gate->measure];
	struct difference figure = variant_difference(before, after, gate->measure);
	double value = gate->kind == GATE_LEVEL ? figure.after : figure.after - figure.before;
	double limit = gate->amount * (gate->kind == GATE_RELATIVE_CHANGE ? figure.before : 1);
	bool is_met = condition_holds(&gate->condition, ORDER(value, limit));
	bool is_noise = gate->kind != GATE_LEVEL && figure.margin > 0 &&
			difference_is_noise(&figure) &&
			!holds_for_every_pair(gate, &before->figures[gate->measure],
					      &after->figures[gate->measure]);

	if (isnan(value))
		return outcome(gate, true,
			       alloc_printf("%s was not measured in %s", measure->key,
					    (isnan(figure.after) ? after : before)->name));
	if (gate->kind == GATE_LEVEL)
		return outcome(gate, is_met,
			       alloc_printf("it is %s", UNIT_TEXT_OF(measure->unit, value)));
	return outcome(
		gate, is_met && !is_noise,
		alloc_printf("it went from %s to %s%s", UNIT_TEXT_OF(measure->unit, figure.before),
			     UNIT_TEXT_OF(measure->unit, figure.after),
			     is_met && is_noise ? ", which is within the noise; add repeats" : ""));
}

struct gate_result gate_evaluate(const struct gate *gate, const struct variant *before,
				 const struct variant *after)
{
	/* A job that crashed early would look fast, or would inflate the variance. */
	if (after->unfinished_runs || before->unfinished_runs)
		return outcome(gate, true,
			       alloc_printf("a run of %s failed or did not finish",
					    (after->unfinished_runs ? after : before)->name));
	if (gate->kind == GATE_NEW_FINDING) {
		finding_references findings = variant_own_findings(after, before);
		const struct fingerprint_finding *first = findings.count ? *findings.items : NULL;

		array_free(&findings);
		return outcome(gate, first,
			       first ? alloc_printf("%s is new", first->id ?: "one")
				     : alloc_string("there is no new finding"));
	}
	if (gate->kind != GATE_DISTANCE)
		return evaluate_figure(gate, before, after);

	double distance = variant_distance(before, after);

	if (isnan(distance))
		return outcome(gate, true,
			       alloc_string("the runs have no measurements in common, so there is "
					    "no distance"));
	return outcome(gate, condition_holds(&gate->condition, ORDER(distance, gate->amount)),
		       alloc_printf("it is %.2f", distance));
}
