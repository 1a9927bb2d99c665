#include "compare/variant.h"

#include <string.h>

#include "analysis/findings/findings.h"
#include "base/text.h"

#define MOST_VALUES_SHOWN 3

/* In the order of add_settings(). Those that best explain a change in time come first. */
static const struct {
	const char *key, *label;
} setting_names[] = {
	{"mpi.ranks", "MPI ranks"},
	{"threads", "threads"},
	{"nodes", "nodes"},
	{"allocation.cpus", "allowed CPUs"},
	{"allocation.quota_cores", "CPU quota"},
	{"machine.cpu_model", "processor"},
	{"command", "command"},
	{"runtime", "container runtime"},
	{"image", "image"},
	{"node", "node"},
	{"machine.kernel", "kernel"},
	{"job.partition", "partition"},
	{"mode", "recording mode"},
	{"level", "recording level"},
	{"exit_code", "exit code"},
};

_Static_assert(COUNT_OF(setting_names) == SETTING_COUNT, "SETTING_COUNT is out of date");

const char *setting_key(int setting)
{
	return setting_names[setting].key;
}

const char *setting_label(int setting)
{
	return setting_names[setting].label;
}

void variant_init(struct variant *variant, const char *name, const measure_list *measures)
{
	*variant = (struct variant){
		.name = alloc_string(name),
		.measures = measures,
		.figures = alloc_zeroed(measures->count, sizeof(struct moments)),
	};
}

#define NUMBER_TEXT(number) number_text((char[UNITS_TEXT_BYTES]){0}, number)

static const char *number_text(char text[UNITS_TEXT_BYTES], double number)
{
	snprintf(text, UNITS_TEXT_BYTES, "%g", number);
	return isnan(number) ? NULL : text;
}

static void add_settings(struct variant *variant, const struct fingerprint *fingerprint)
{
	const struct fingerprint_container *container =
		fingerprint->containers.count ? fingerprint->containers.items : NULL;
	AUTO_FREE char *command = fingerprint_command(fingerprint);
	const char *values[SETTING_COUNT] = {
		NUMBER_TEXT(fingerprint->mpi.ranks),
		NUMBER_TEXT(fingerprint->threads),
		NUMBER_TEXT(fingerprint->nodes.count ? (double)fingerprint->nodes.count : NAN),
		NUMBER_TEXT(fingerprint->allocation.cpus),
		NUMBER_TEXT(fingerprint->allocation.quota_cores),
		fingerprint->machine.cpu_model,
		command,
		container ? container->runtime : NULL,
		container ? container->image : NULL,
		fingerprint->nodes.count ? *fingerprint->nodes.items : NULL,
		fingerprint->machine.kernel,
		fingerprint->job.partition,
		fingerprint->mode,
		fingerprint->level,
		NUMBER_TEXT(fingerprint->exit_code),
	};

	for (int i = 0; i < SETTING_COUNT; i++) {
		struct setting_values *known = &variant->settings[i];

		if (values[i] && *values[i] &&
		    text_index_add(&known->index, values[i]) == known->texts.count)
			text_list_add(&known->texts, values[i]);
	}
}

static void add_finding(struct variant *variant, const struct fingerprint_finding *finding)
{
	size_t number = text_index_add(&variant->finding_ids, finding->id ?: "");

	if (number == variant->findings.count)
		schema_copy(fingerprint_finding_schema(),
			    &array_push(&variant->findings, {0})->first, finding);

	struct variant_finding *seen = &variant->findings.items[number];

	/* One run can have the same finding for several groups of files. */
	seen->runs += seen->last_run != variant->runs;
	seen->last_run = variant->runs;
}

/* docs/findings.md says which rules apply to which runs. */
static void note_checks(struct variant *variant, const struct fingerprint *fingerprint)
{
	if (!fingerprint->findings.items)
		return;
	variant->has_findings_list = true;
	if (fingerprint_has_gap(fingerprint,
				NAME_LIST("ranks-outside", "job-submitted", "container-outside")))
		return;
	variant->has_checked_cpus |=
		fingerprint_application_s(fingerprint) >= SHORTEST_CHECKED_RUN_S;
	variant->has_checked_files |= !text_is_in(fingerprint->mode, NAME_LIST("proc")) &&
				      !text_is_in(fingerprint->level, NAME_LIST("light"));
}

/* A run that whorl attached to, or that left processes behind, still counts as finished. */
static bool is_unfinished(const struct fingerprint *fingerprint)
{
	enum job_state state = fingerprint->job.state;

	return (state != JOB_STATE_COUNT && state != JOB_COMPLETED) || fingerprint->exit_code > 0 ||
	       fingerprint_has_gap(fingerprint, NAME_LIST("unfinished", "cut-short"));
}

/* A folder may hold both a profile and the fingerprint that was made from it. */
static bool is_duplicate(struct variant *variant, const struct fingerprint *fingerprint)
{
	if (!fingerprint->started_at || !fingerprint->mode)
		return false;

	AUTO_FREE char *key = alloc_printf("%s %.9g", fingerprint->started_at, fingerprint->wall_s);
	size_t known = variant->seen_runs.count;

	return text_index_add(&variant->seen_runs, key) < known;
}

void variant_add(const struct fingerprint *fingerprint, void *context)
{
	struct variant *variant = context;
	struct signature signature = signature_of(fingerprint);

	if (is_duplicate(variant, fingerprint))
		return;
	variant->runs++;
	variant->unfinished_runs += is_unfinished(fingerprint);
	for (size_t i = 0; i < variant->measures->count; i++)
		moments_add(&variant->figures[i],
			    measure_value(&variant->measures->items[i], fingerprint));
	signature_add(&variant->signatures, &signature);
	array_each (finding, &fingerprint->findings)
		add_finding(variant, finding);
	note_checks(variant, fingerprint);
	variant_hot_spots_add(&variant->hot_spots, fingerprint);
	variant_functions_add(&variant->functions, fingerprint);
	add_settings(variant, fingerprint);
	moments_add(&variant->extra_threads, fingerprint->threads - fingerprint->processes);
}

void variant_free(struct variant *variant)
{
	free(variant->name);
	free(variant->figures);
	text_index_free(&variant->seen_runs);
	text_index_free(&variant->finding_ids);
	array_each (seen, &variant->findings)
		schema_clear(fingerprint_finding_schema(), &seen->first);
	array_free(&variant->findings);
	variant_functions_free(&variant->hot_spots);
	variant_functions_free(&variant->functions);
	for (int i = 0; i < SETTING_COUNT; i++) {
		text_index_free(&variant->settings[i].index);
		text_list_free(&variant->settings[i].texts);
	}
}

double variant_mean(const struct variant *variant, int measure)
{
	return variant->figures[measure].count ? variant->figures[measure].mean : NAN;
}

double variant_distance(const struct variant *a, const struct variant *b)
{
	struct signature first = signature_mean(&a->signatures),
			 second = signature_mean(&b->signatures);

	return signature_distance(&first, &second);
}

finding_references variant_own_findings(const struct variant *variant, const struct variant *other)
{
	finding_references own = {0};

	array_each (seen, &variant->findings)
		if (2 * seen->runs > variant->runs &&
		    !text_index_has(&other->finding_ids, seen->first.id ?: ""))
			array_push(&own, {&seen->first});
	return own;
}

bool variant_has_checked(const struct variant *variant, const struct fingerprint_finding *finding)
{
	if (text_is_in(finding->id, NAME_LIST("out-of-memory")))
		return variant->has_findings_list;
	return finding->place || finding->paths.count ? variant->has_checked_files
						      : variant->has_checked_cpus;
}

/* The count also follows the number of processes, and a runtime may start a few more by chance. */
static bool have_other_thread_counts(const struct moments *a, const struct moments *b)
{
	return a->count && b->count &&
	       fabs(a->mean - b->mean) > fmax(moments_margin(a, b), ASSUMED_NOISE * a->mean);
}

bool variant_setting_differs(const struct variant *a, const struct variant *b, int setting)
{
	if (!strcmp(setting_key(setting), "threads"))
		return have_other_thread_counts(&a->extra_threads, &b->extra_threads);
	array_each (value, &a->settings[setting].texts)
		if (!text_index_has(&b->settings[setting].index, *value))
			return true;
	return a->settings[setting].texts.count != b->settings[setting].texts.count;
}

static int compare_texts(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

char *variant_setting(const struct variant *variant, int setting)
{
	ARRAY(const char *) values = {0};
	char *joined = NULL;

	array_each (value, &variant->settings[setting].texts)
		array_push(&values, {*value});
	array_sort(&values, compare_texts);
	for (size_t i = 0; i < values.count && i <= MOST_VALUES_SHOWN; i++) {
		AUTO_FREE char *before = joined;

		joined = alloc_printf("%s%s%s", before ?: "", i ? " or " : "",
				      i < MOST_VALUES_SHOWN ? values.items[i] : "others");
	}
	array_free(&values);
	return joined;
}

struct difference variant_difference(const struct variant *before, const struct variant *after,
				     int measure)
{
	return (struct difference){
		variant_mean(before, measure), variant_mean(after, measure),
		moments_margin(&before->figures[measure], &after->figures[measure])};
}

bool difference_is_noise(const struct difference *difference)
{
	return fabs(difference->after - difference->before) <= difference->margin;
}
