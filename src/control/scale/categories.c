#include "control/scale/categories.h"

#include <string.h>
#include <sys/stat.h>

#include "analysis/analysis.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "control/colocate/admission.h"
#include "control/decision.h"

/* The measured task counts as so many that were only watched. */
#define MEASURED_WEIGHT 3
#define REMEMBERED_TASKS 200
#define MOST_CATEGORIES 10000

static double figure(const json_t *category, const char *key)
{
	return either(json_number_at(category, key), 0);
}

static void set_figure(json_t *category, const char *key, double value)
{
	json_object_set_new(category, key, isfinite(value) ? json_real(value) : json_null());
}

static void add_to(const struct categories *categories, const char *name, const char *key,
		   double amount)
{
	json_t *category = json_object_get(categories->known, name);

	set_figure(category, key, figure(category, key) + amount);
}

/* A task that failed, or is still running, tells little. */
static void measure(json_t *category, const char *name, const char *profiles)
{
	AUTO_FREE char *path = alloc_printf("%s/%s.whorl", profiles, name);
	struct stat status;

	if (stat(path, &status) || status.st_mtime == json_number_at(category, "spoilt_at"))
		return;

	AUTO_JSON json_t *fingerprint = legacy_analysis_load_at_site(path, &(struct error){0});
	struct appetite appetite = appetite_of(fingerprint);
	double wall_s = json_number_at(fingerprint, "wall_s"), cores = appetite.cores,
	       peak_bytes = appetite.peak_bytes;

	if (!(wall_s > 0) || legacy_has_gap(fingerprint, NAME_LIST("unfinished")))
		return;
	if (figure(fingerprint, "exit_code")) {
		set_figure(category, "spoilt_at", status.st_mtime);
		decision_log(name, "measure", NULL,
			     "its first task failed; remove %s to have another measured", path);
		return;
	}
	set_figure(category, "wall_s", wall_s);
	set_figure(category, "cores", cores);
	set_figure(category, "peak_bytes", peak_bytes);
	decision_log(name, "measure",
		     json_pack("{s:o, s:o, s:o}", "wall_s", json_figure(wall_s), "cores",
			       json_figure(cores), "peak_bytes", json_count(peak_bytes)),
		     "its first task took %s, %.2f cores and %s", SECONDS_TEXT(wall_s), cores,
		     isnan(peak_bytes) ? "unknown memory" : BYTES_TEXT(peak_bytes));
}

/* By Little's law, the time that tasks were seen to run over the number that ended. */
static void watch(struct categories *categories, const struct census *census, double elapsed_s)
{
	json_t *value, *earlier = census->finished ? NULL : categories->task_ids;
	const char *name;

	json_object_foreach (categories->known, name, value) {
		set_figure(value, "running", 0);
		set_figure(value, "running_s", 0);
	}
	array_each (task, &census->forecast.running) {
		name = census->categories.items[task->batch];
		add_to(categories, name, "busy_s", elapsed_s);
		add_to(categories, name, "running", 1);
		add_to(categories, name, "running_s", task->age_s);
	}
	json_object_foreach (earlier, name, value)
		add_to(categories, json_string_value(value), "ended",
		       elapsed_s && !json_object_get(census->task_ids, name));
	json_object_foreach (census->finished, name, value) {
		json_t *category = json_object_get(categories->known, name);

		add_to(categories, name, "ended",
		       elapsed_s ? fmax(json_number_value(value) -
						json_number_at(category, "finished"),
					0)
				 : 0);
		set_figure(category, "finished", json_number_value(value));
	}
}

static void describe(json_t *category, struct batch_of_tasks *batch)
{
	double ended = figure(category, "ended"), busy_s = figure(category, "busy_s");
	double weight = json_at(category, "wall_s") ? MEASURED_WEIGHT : 0;

	if (ended > REMEMBERED_TASKS) {
		set_figure(category, "busy_s", busy_s * REMEMBERED_TASKS / ended);
		set_figure(category, "ended", REMEMBERED_TASKS);
	}
	/* The time of tasks that are still running belongs to none that ended. */
	busy_s = ended ? fmax(busy_s - figure(category, "running_s"),
			      busy_s / (ended + figure(category, "running")) * ended)
		       : 0;
	batch->duration_s =
		ended + weight ? (busy_s + weight * figure(category, "wall_s")) / (ended + weight)
			       : NAN;
	batch->used = (struct size){json_number_at(category, "cores"),
				    json_number_at(category, "peak_bytes")};
}

void categories_learn(struct categories *categories, const char *profiles, struct census *census)
{
	double now_s = clock_now_s();

	if (json_object_size(categories->known) >= MOST_CATEGORIES)
		json_object_clear(categories->known);
	categories->known = categories->known ?: json_object();
	array_each (name, &census->categories) {
		if (!json_object_get(categories->known, *name) &&
		    json_object_size(categories->known) < MOST_CATEGORIES)
			json_object_set_new(categories->known, *name, json_object());

		json_t *category = json_object_get(categories->known, *name);

		if (category && profiles && !strchr(*name, '/') && !json_at(category, "wall_s"))
			measure(category, *name, profiles);
	}
	watch(categories, census, categories->counted_s ? now_s - categories->counted_s : 0);
	for (size_t i = 0; i < census->categories.count; i++)
		describe(json_object_get(categories->known, census->categories.items[i]),
			 &census->forecast.batches.items[i]);
	json_decref(categories->task_ids);
	categories->task_ids = json_incref(census->task_ids);
	categories->counted_s = now_s;
}

void categories_free(struct categories *categories)
{
	json_decref(categories->known);
	json_decref(categories->task_ids);
}
