#include "compare/comparison.h"

#include "base/units.h"
#include "model/schema/writer.h"

/* However much a figure changes, it may be noise if it is this small beside the whole. */
#define LEAST_JUDGED_SIZE 0.02
#define NOTABLE_UNNAMED 0.1

/* Rounding would make a huge value overflow. */
static double rounded(double value)
{
	return fabs(value) < 0x1p53 ? figure_rounded(value) : value;
}

static struct figure_change change_of(const struct variant *before, const struct variant *after,
				      int index)
{
	const struct compared_measure *measure = &before->measures->items[index];
	struct difference figure = variant_difference(before, after, index);
	double change = figure.after - figure.before;
	double longer_s = fmax(variant_mean(before, MEASURE_WALL_TIME),
			       variant_mean(after, MEASURE_WALL_TIME));
	double whole = fmax(fmax(figure.before, figure.after), measure->floor ?: longer_s);
	double size = change ? fabs(change) / whole : 0;
	bool may_be_noise =
		isnan(figure.margin) && change &&
		(size < LEAST_JUDGED_SIZE || fabs(change) < ASSUMED_NOISE * fabs(figure.before));
	bool has_direction = measure->worse_direction && size > 0 && !may_be_noise;

	return (struct figure_change){
		.measure = measure,
		.before = rounded(figure.before),
		.after = rounded(figure.after),
		.change = rounded(change),
		.relative_change = figure.before ? rounded(change / figure.before) : NAN,
		.size = size,
		.margin = rounded(figure.margin),
		.is_noise = {!isnan(figure.margin), difference_is_noise(&figure)},
		.is_worse = {has_direction, has_direction && measure->worse_direction * change > 0},
		.may_be_noise = may_be_noise,
	};
}

static int compare_sizes(const void *first, const void *second)
{
	const struct figure_change *a = first, *b = second;

	return ORDER(b->size, a->size) ?: ORDER(a->measure, b->measure);
}

static double unnamed_share(const struct variant *variant)
{
	return variant->functions.total_s > 0
		       ? variant->functions.unnamed_s / variant->functions.total_s
		       : 0;
}

static char *unnamed_caveat(const struct variant *before, const struct variant *after)
{
	const struct variant *worse = unnamed_share(before) > unnamed_share(after) ? before : after;
	double share = unnamed_share(worse);

	if (!(share >= NOTABLE_UNNAMED))
		return NULL;
	return alloc_printf(
		"%s of the code could not be compared: at least %s of the time of %s has "
		"no symbols or no stack.",
		share > 0.5 ? "Most" : "Some", SHARE_TEXT(share), worse->name);
}

static void compare_functions(struct variant_comparison *out)
{
	const struct variant *lacking = out->before->functions.runs ? out->after : out->before;

	if (!lacking->functions.runs) {
		out->functions_absence =
			alloc_printf("in %s, %s", lacking->name, lacking->functions.absence);
		return;
	}
	out->functions = function_changes_find(&out->before->functions, &out->after->functions);
	function_changes_add_hot_spots(&out->functions, &out->before->hot_spots,
				       &out->after->hot_spots);
	out->functions_caveat = unnamed_caveat(out->before, out->after);
}

static struct variant_comparison compare_two(const struct variant *before,
					     const struct variant *after, const gate_list *gates)
{
	struct variant_comparison out = {
		.before = before,
		.after = after,
		.distance = variant_distance(before, after),
		.wall_time = change_of(before, after, MEASURE_WALL_TIME),
		.new_findings = variant_own_findings(after, before),
	};
	finding_references absent = variant_own_findings(before, after);

	array_each (finding, &absent) {
		if (variant_has_checked(after, *finding))
			array_push(&out.gone_findings, {*finding});
		else
			array_push(&out.unchecked_findings, {*finding});
	}
	array_free(&absent);
	for (size_t i = 0; i < before->measures->count; i++) {
		if (before->figures[i].count && after->figures[i].count)
			array_push(&out.changes, change_of(before, after, i));
		else if (before->figures[i].count || after->figures[i].count)
			array_push(&out.not_comparable, {before->measures->items[i].key});
	}
	array_sort(&out.changes, compare_sizes);
	array_each (change, &out.changes)
		change->size = rounded(change->size);
	for (int i = 0; i < SETTING_COUNT; i++)
		if (variant_setting_differs(before, after, i))
			array_push(&out.settings,
				   {setting_key(i), setting_label(i), variant_setting(before, i),
				    variant_setting(after, i)});
	compare_functions(&out);
	array_each (gate, gates)
		array_push(&out.gates, gate_evaluate(gate, before, after));
	return out;
}

comparison_list comparisons_make(const struct variant *variants, size_t count,
				 const gate_list *gates)
{
	comparison_list comparisons = {0};

	for (size_t i = 1; i < count; i++)
		array_push(&comparisons, compare_two(variants, &variants[i], gates));
	return comparisons;
}

bool comparisons_have_failed(const comparison_list *comparisons)
{
	array_each (comparison, comparisons)
		array_each (result, &comparison->gates)
			if (result->has_failed)
				return true;
	return false;
}

void comparisons_free(comparison_list *comparisons)
{
	array_each (comparison, comparisons) {
		array_each (setting, &comparison->settings) {
			free(setting->before);
			free(setting->after);
		}
		array_each (result, &comparison->gates)
			free(result->reason);
		array_free(&comparison->changes);
		array_free(&comparison->functions);
		free(comparison->functions_absence);
		free(comparison->functions_caveat);
		array_free(&comparison->not_comparable);
		array_free(&comparison->new_findings);
		array_free(&comparison->gone_findings);
		array_free(&comparison->unchecked_findings);
		array_free(&comparison->settings);
		array_free(&comparison->gates);
	}
	array_free(comparisons);
}

static json_t *variant_to_json(const struct variant *variant)
{
	struct signature signature = signature_mean(&variant->signatures);
	json_t *parts = json_object();

	for (size_t i = 0; i < variant->measures->count; i++)
		if (variant->measures->items[i].part != PART_COUNT)
			json_object_set_new(parts, variant->measures->items[i].label,
					    json_figure(variant_mean(variant, i)));
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "name", json_text(variant->name), "runs",
			 json_count(variant->runs), "unfinished_runs",
			 json_count(variant->unfinished_runs), "wall_s",
			 json_figure(variant_mean(variant, MEASURE_WALL_TIME)), "parts_s", parts,
			 "signature", signature_describe(&signature));
}

static json_t *flag_to_json(struct flag flag)
{
	return flag.is_known ? json_boolean(flag.is_true) : json_null();
}

static json_t *change_to_json(const struct figure_change *change)
{
	const struct compared_measure *measure = change->measure;

	return json_pack("{s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "key",
			 measure->key, "label", measure->label, "unit", unit_names[measure->unit],
			 "before", json_figure(change->before), "after", json_figure(change->after),
			 "change", json_figure(change->change), "relative_change",
			 json_figure(change->relative_change), "size", json_figure(change->size),
			 "margin", json_figure(change->margin), "is_noise",
			 flag_to_json(change->is_noise), "is_worse",
			 flag_to_json(change->is_worse));
}

static json_t *functions_to_json(const function_change_list *functions)
{
	json_t *list = json_array();

	array_each (function, functions)
		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
						      "name", json_text(function->name), "file",
						      json_text(function->file), "before_s",
						      json_figure(function->before_s), "after_s",
						      json_figure(function->after_s), "change_s",
						      json_figure(function->change_s), "margin_s",
						      json_figure(function->margin_s), "size",
						      json_figure(function->size), "is_hot_spot",
						      json_boolean(function->is_hot_spot)));
	return list;
}

static json_t *findings_to_json(const finding_references *findings)
{
	json_t *list = json_array();

	array_each (finding, findings)
		json_array_append_new(list, schema_to_json(fingerprint_finding_schema(), *finding));
	return list;
}

static json_t *comparison_to_json(const struct variant_comparison *comparison)
{
	json_t *out = variant_to_json(comparison->after), *changes = json_array(),
	       *keys = json_array(), *settings = json_array(), *gates = json_array();

	array_each (change, &comparison->changes)
		json_array_append_new(changes, change_to_json(change));
	array_each (key, &comparison->not_comparable)
		json_array_append_new(keys, json_string(*key));
	array_each (setting, &comparison->settings)
		json_array_append_new(settings, json_pack("{s:s, s:o, s:o}", "key", setting->key,
							  "before", json_text(setting->before),
							  "after", json_text(setting->after)));
	array_each (result, &comparison->gates)
		json_array_append_new(gates, json_pack("{s:o, s:b, s:o}", "condition",
						       json_text(result->gate->text), "failed",
						       result->has_failed, "reason",
						       json_text(result->reason)));
	json_object_set_new(out, "settings", settings);
	json_object_set_new(out, "distance", json_figure(comparison->distance));
	json_object_set_new(out, "likeness", json_text(signature_likeness(comparison->distance)));
	json_object_set_new(out, "changes", changes);
	json_object_set_new(out, "not_comparable", keys);
	json_object_set_new(out, "functions",
			    comparison->functions_absence
				    ? json_null()
				    : functions_to_json(&comparison->functions));
	json_object_set_new(out, "functions_caveat", json_text(comparison->functions_caveat));
	json_object_set_new(out, "functions_unavailable", json_text(comparison->functions_absence));
	json_object_set_new(out, "new_findings", findings_to_json(&comparison->new_findings));
	json_object_set_new(out, "gone_findings", findings_to_json(&comparison->gone_findings));
	json_object_set_new(out, "unchecked_findings",
			    findings_to_json(&comparison->unchecked_findings));
	json_object_set_new(out, "gates", gates);
	return out;
}

json_t *comparisons_to_json(const comparison_list *comparisons)
{
	json_t *list = json_array();

	array_each (comparison, comparisons)
		json_array_append_new(list, comparison_to_json(comparison));
	return json_pack("{s:o, s:o, s:b}", "baseline", variant_to_json(comparisons->items->before),
			 "comparisons", list, "failed", comparisons_have_failed(comparisons));
}
