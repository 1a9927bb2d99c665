#include "compare/side.h"

#include <string.h>

#include "base/statistics.h"
#include "base/text.h"

#define CONFIDENCE 0.95
#define MOST_SETTINGS 3

void side_init(struct side *side, const char *name, const measure_list *measures)
{
	*side = (struct side){.name = alloc_string(name),
			      .measures = measures,
			      .figures = alloc_zeroed(measures->count, sizeof(struct moments)),
			      .seen = json_object(),
			      .findings = json_object(),
			      .settings = json_object()};
}

static void moments_add(struct moments *moments, double value)
{
	double deviation = value - moments->mean;

	if (isnan(value))
		return;
	moments->least = moments->count ? fmin(moments->least, value) : value;
	moments->most = moments->count ? fmax(moments->most, value) : value;
	moments->mean += deviation / ++moments->count;
	moments->squares += deviation * (value - moments->mean);
}

static void note_setting(struct side *side, const char *key, const char *text)
{
	if (!json_object_get(side->settings, key))
		json_object_set_new(side->settings, key, json_object());
	if (text && *text)
		json_object_set_new(json_object_get(side->settings, key), text, json_true());
}

static void note_settings(struct side *side, const json_t *fingerprint)
{
	static const char *const keys[] = {"mpi.ranks",
					   "allocation.cpus",
					   "allocation.quota_cores",
					   "machine.cpu_model",
					   "machine.kernel",
					   "job.partition",
					   "mode",
					   "level",
					   "exit_code"};
	const json_t *container = json_array_get(json_at(fingerprint, "containers"), 0);
	AUTO_FREE char *command = legacy_command(fingerprint);

	note_setting(side, "command", command);
	note_setting(side, "node",
		     json_string_value(json_array_get(json_at(fingerprint, "nodes"), 0)));
	note_setting(side, "runtime", json_text_at(container, "runtime"));
	note_setting(side, "image", json_text_at(container, "image"));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const json_t *value = json_at(fingerprint, keys[i]);
		AUTO_FREE char *number = alloc_printf("%g", json_number_value(value));

		note_setting(side, keys[i],
			     json_is_number(value) ? number : json_string_value(value));
	}
}

static void note_findings(struct side *side, const json_t *fingerprint)
{
	json_t *finding;
	size_t index;

	json_array_foreach (json_at(fingerprint, "findings"), index, finding) {
		const char *id = json_text_at(finding, "id") ?: "";
		json_t *seen = json_object_get(side->findings, id);

		json_object_set_new(side->findings, id,
				    json_pack("{s:f, s:O}", "runs",
					      fmax(json_number_at(seen, "runs"), 0) + 1, "finding",
					      json_at(seen, "finding") ?: finding));
	}
}

/* One that whorl joined, or that left processes behind, ran to its end all the same. */
static bool is_unfinished(const json_t *fingerprint)
{
	enum job_state state = job_state_named(json_text_at(fingerprint, "job.state"));

	return (state != JOB_STATE_COUNT && state != JOB_COMPLETED) ||
	       json_number_at(fingerprint, "exit_code") > 0 ||
	       legacy_has_gap(fingerprint, NAME_LIST("unfinished", "cut-short"));
}

/* As with a profile and its own fingerprint in one folder. */
static bool is_repeated(struct side *side, const json_t *fingerprint)
{
	const char *started = json_text_at(fingerprint, "started_at");
	AUTO_FREE char *key =
		alloc_printf("%s %.9g", started ?: "", json_number_at(fingerprint, "wall_s"));

	if (!started || !json_at(fingerprint, "mode"))
		return false;
	return json_object_get(side->seen, key) ||
	       json_object_set_new_nocheck(side->seen, key, json_true());
}

void side_add(const json_t *fingerprint, void *context)
{
	struct side *side = context;
	struct signature signature = signature_of(fingerprint);

	if (is_repeated(side, fingerprint))
		return;
	side->runs++;
	side->unfinished_runs += is_unfinished(fingerprint);
	for (size_t i = 0; i < side->measures->count; i++)
		moments_add(&side->figures[i],
			    measure_value(&side->measures->items[i], fingerprint));
	signature_add(&side->signatures, &signature);
	note_findings(side, fingerprint);
	note_settings(side, fingerprint);
}

json_t *side_own_findings(const struct side *side, const struct side *other)
{
	json_t *own = json_array(), *seen;
	const char *id;

	json_object_foreach (side->findings, id, seen)
		if (2 * json_number_at(seen, "runs") > side->runs &&
		    !json_object_get(other->findings, id))
			json_array_append(own, json_at(seen, "finding"));
	return own;
}

static int compare_texts(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

char *side_setting(const struct side *side, const char *key)
{
	ARRAY(const char *) texts = {0};
	const char *text;
	char *joined = NULL;
	json_t *value;

	json_object_foreach (json_object_get(side->settings, key), text, value)
		array_push(&texts, {text});
	array_sort(&texts, compare_texts);
	for (size_t i = 0; i < texts.count && i <= MOST_SETTINGS; i++) {
		AUTO_FREE char *before = joined;

		joined = alloc_printf("%s%s%s", before ?: "", i ? " or " : "",
				      i < MOST_SETTINGS ? texts.items[i] : "others");
	}
	array_free(&texts);
	return joined;
}

void side_free(struct side *side)
{
	free(side->name);
	free(side->figures);
	json_decref(side->seen);
	json_decref(side->findings);
	json_decref(side->settings);
}

/* Welch's test. A single run is taken to stray as much as the other side's repeats do. */
static double margin_of(const struct moments *a, const struct moments *b)
{
	if (a->count < b->count)
		return margin_of(b, a);
	if (a->count < 2 || !b->count)
		return NAN;

	double first = a->squares / (a->count - 1) / a->count;
	double second = b->count < 2 ? first * a->count : b->squares / (b->count - 1) / b->count;
	double share = first / (first + second);
	double freedom = b->count < 2 ? a->count - 1
				      : 1 / (share * share / (a->count - 1) +
					     (1 - share) * (1 - share) / (b->count - 1));

	if (!isfinite(share))
		return first + second == 0 ? 0 : NAN;
	return student_half_width(CONFIDENCE, freedom) * sqrt(first + second);
}

struct difference side_difference(const struct side *before, const struct side *after, int measure)
{
	const struct moments *a = &before->figures[measure], *b = &after->figures[measure];

	return (struct difference){a->count ? a->mean : NAN, b->count ? b->mean : NAN,
				   margin_of(a, b)};
}

bool difference_is_noise(const struct difference *difference)
{
	return fabs(difference->after - difference->before) <= difference->margin;
}
