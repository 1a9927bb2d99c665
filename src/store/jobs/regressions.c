#include "store/jobs/regressions.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "compare/significance.h"
#include "model/job_names.h"

#include "model/schema/define.h"

#include "store/jobs/regressions.def"

#define MOST_JOBS 2000000
#define FALSE_DISCOVERY_RATE 0.05

struct group_label {
	char *name, *user, *program, *partition;
	double nodes, cpus;
};

struct tested_group {
	uint32_t group;
	struct slowdown slowdown;
};

/* A requeued job may have resumed from a checkpoint, and jobs without a name can be anything. */
static bool is_comparable(const struct job_row *job)
{
	return text_is_in(job->state, NAME_LIST("completed")) && job->wall_s > 0 &&
	       !(job->attempt > 0) && job->name && !job_name_is_generic(job->name);
}

static uint16_t word_number(struct regression_scan *scan, const char *word)
{
	if (!word)
		return 0;

	long number = text_index_find(&scan->word_numbers, word);

	if (number >= 0)
		return number + 1;
	if (scan->words.count + 1 == MIXED_WORDS)
		return MIXED_WORDS;
	text_list_add(&scan->words, word);
	return text_index_add(&scan->word_numbers, word) + 1;
}

static const char *word_of(const struct regression_scan *scan, uint16_t number)
{
	return number && number != MIXED_WORDS ? scan->words.items[number - 1] : NULL;
}

/* Most names may occur only once, so a group is known by a hash until it has enough jobs. */
static uint32_t count_in_group(struct regression_scan *scan, const struct job_row *job)
{
	const char *texts[] = {job->user, job->name, job->program, job->partition};
	uint64_t hash = scan->seed = scan->seed ?: (uint64_t)clock_read_ns(CLOCK_REALTIME);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		hash = hash_name(hash, texts[i] ?: "", strlen(texts[i] ?: ""));
	hash = hash_number(hash, fmin(job->cpus, UINT32_MAX));
	hash = hash_number(hash, fmin(job->nodes, UINT32_MAX));

	int32_t id = id_table_find(&scan->group_numbers, hash);

	if (!id) {
		array_push(&scan->groups, {0});
		id = id_table_add(&scan->group_numbers, hash, scan->groups.count);
	}

	struct job_group *group = &scan->groups.items[id - 1];

	if (++group->jobs == 2 * SLOWDOWN_LEAST_RUNS) {
		group->label = scan->labels.count;
		array_push(&scan->labels, {alloc_string(job->name), alloc_string(job->user),
					   alloc_string(job->program), alloc_string(job->partition),
					   job->nodes, job->cpus});
	}
	return id - 1;
}

/* As in 25 or 25_1, or LSF's 25[1]. */
static void parse_id(struct timed_job *timed, const char *id)
{
	char *end;
	unsigned long number = strtoul(id ?: "", &end, 10), task = NO_TASK;

	if (*end == '_' || *end == '[')
		task = strtoul(end + 1, &end, 10);
	if (!number || number > UINT32_MAX || task > NO_TASK || (*end && task == NO_TASK))
		return;
	timed->number = number;
	timed->task = task;
}

void regression_scan_add(const struct job_row *job, void *context)
{
	struct regression_scan *scan = context;
	double start_s = job_start_s(job);

	if (!is_comparable(job) || !(start_s > 0 && start_s <= UINT32_MAX))
		return;
	if (scan->jobs.count == MOST_JOBS) {
		scan->dropped_jobs++;
		return;
	}

	struct timed_job timed = {
		.group = count_in_group(scan, job),
		.jobs = 1,
		.task = NO_TASK,
		.start_s = start_s,
		.wall_s = job->wall_s,
		.read_bytes = job->read_bytes,
		.image = word_number(scan, job->image),
		.bound = word_number(scan, job->bound),
		.finding = word_number(scan, job->finding),
	};

	parse_id(&timed, job->id);
	array_push(&scan->jobs, timed);
}

static void describe_side(struct regression_side *out, const struct regression_scan *scan,
			  const struct slowdown_side *side)
{
	const struct timed_job *median = &side->median;

	out->jobs = median->jobs;
	out->started_at = alloc_string(UTC_TEXT(median->start_s));
	out->wall_s = schema_rounded(median->wall_s);
	out->read_bytes = side->read_bytes;
	out->image = alloc_string(word_of(scan, side->image));
	out->bound = alloc_string(word_of(scan, side->bound));
	out->finding = alloc_string(word_of(scan, side->finding));
	if (median->task != NO_TASK)
		out->example = alloc_printf("%u_%u", median->number, median->task);
	else if (median->number)
		out->example = alloc_printf("%u", median->number);
}

static bool has_changed(uint16_t before, uint16_t after)
{
	return before != after && before != MIXED_WORDS && after != MIXED_WORDS;
}

static char *describe_change(const struct regression *found, const struct slowdown *slowdown)
{
	const struct regression_side *before = &found->before, *after = &found->after;
	AUTO_TEXT_LIST text_list sentences = {0};
	char *text = NULL;

	if (has_changed(slowdown->before.image, slowdown->after.image))
		text_list_printf(&sentences, "The image changed from %s to %s.",
				 before->image ?: "none", after->image ?: "none");
	if (before->bound && after->bound && strcmp(before->bound, after->bound) != 0)
		text_list_printf(&sentences, "The verdict changed from %s to %s.", before->bound,
				 after->bound);
	if (after->finding && slowdown->before.finding != slowdown->after.finding)
		text_list_printf(&sentences, "The worst finding is now %s.", after->finding);
	array_each (sentence, &sentences) {
		AUTO_FREE char *earlier = text;

		text = alloc_printf("%s%s%s", earlier ?: "", earlier ? " " : "", *sentence);
	}
	return text;
}

static void describe(struct regression *out, const struct regression_scan *scan,
		     const struct tested_group *tested)
{
	const struct group_label *label =
		&scan->labels.items[scan->groups.items[tested->group].label];

	out->name = alloc_string(label->name);
	out->user = alloc_string(label->user);
	out->program = alloc_string(label->program);
	out->partition = alloc_string(label->partition);
	out->nodes = label->nodes;
	out->cpus = label->cpus;
	out->p_value = tested->slowdown.p;
	describe_side(&out->before, scan, &tested->slowdown.before);
	describe_side(&out->after, scan, &tested->slowdown.after);
	out->slowdown = schema_rounded(out->after.wall_s / out->before.wall_s);
	out->extra_core_hours = schema_rounded((out->after.wall_s - out->before.wall_s) *
					       out->after.jobs * out->cpus / HOUR_S);
	out->change = describe_change(out, &tested->slowdown);
}

static int compare_groups(const void *first, const void *second)
{
	const struct timed_job *a = first, *b = second;

	return ORDER(a->group, b->group);
}

static int compare_costs(const void *first, const void *second)
{
	const struct regression *a = first, *b = second;

	return ORDER(either(b->extra_core_hours, 0), either(a->extra_core_hours, 0))
		       ?: ORDER(b->slowdown, a->slowdown)
		       ?: strcmp(a->name, b->name);
}

struct regression_report regression_scan_end(struct regression_scan *scan)
{
	struct regression_report report = {.jobs = scan->jobs.count,
					   .dropped_jobs = scan->dropped_jobs};
	ARRAY(struct tested_group) slower = {0};
	number_list p_values = {0}, least_p_values = {0};

	id_table_free(&scan->group_numbers);
	array_sort(&scan->jobs, compare_groups);
	for (size_t first = 0, count; first < scan->jobs.count; first += count) {
		uint32_t group = scan->jobs.items[first].group;

		count = scan->groups.items[group].jobs;
		if (count / 2 < SLOWDOWN_LEAST_RUNS)
			continue;

		struct slowdown result =
			slowdown_test(scan->jobs.items + first, count, scan->split);
		bool looks_slower = (float)result.p <= (float)FALSE_DISCOVERY_RATE;

		if (isnan(result.least_p))
			continue;
		array_push(&p_values, {result.has_larger_inputs ? 1 : result.p});
		array_push(&least_p_values, {result.least_p});
		report.larger_inputs += looks_slower && result.has_larger_inputs;
		if (looks_slower && !result.has_larger_inputs)
			array_push(&slower, {group, result});
	}

	double threshold = discovery_threshold(p_values.items, least_p_values.items, p_values.count,
					       FALSE_DISCOVERY_RATE);

	schema_start_list(&report.regressions);
	array_each (tested, &slower)
		if (tested->slowdown.p <= threshold)
			describe(schema_append(regression, &report.regressions), scan, tested);
	array_sort(&report.regressions, compare_costs);
	report.tested = p_values.count;
	report.unconfirmed = slower.count - report.regressions.count;
	array_free(&slower);
	array_free(&p_values);
	array_free(&least_p_values);
	return report;
}

void regression_scan_free(struct regression_scan *scan)
{
	array_each (label, &scan->labels) {
		free(label->name);
		free(label->user);
		free(label->program);
		free(label->partition);
	}
	array_free(&scan->labels);
	array_free(&scan->jobs);
	array_free(&scan->groups);
	id_table_free(&scan->group_numbers);
	text_index_free(&scan->word_numbers);
	text_list_free(&scan->words);
}

void regression_report_free(struct regression_report *report)
{
	schema_clear(regression_report_schema(), report);
}
