#include "report/site/site_totals.h"

#include <stdint.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "report/html/deflated.h"
#include "report/site/listing.h"

#define DAY_S (24.0 * HOUR_S)
#define DAYS_BY_HOUR 3
#define DAYS_IN_CHART 1400
/* Names that differ from job to job must not fill the memory. Later ones count as OTHERS. */
#define MOST_GROUPS 100000
#define MOST_MOUNTS 500
#define OTHERS "(others)"
#define GROUPS_SHOWN 1000 /* but every user is shown */
#define FILE_SYSTEMS_SHOWN 20
#define USERS_OF_FILE_SYSTEM 8

static const int period_days[] = {7, 30, 90};
static const char *const grouping_names[] = {"user", "account", "program"};

/* The page tells a total that is not known by the 0 in its `measured_core_hours` or `gib_hours`. */
static json_t *amount(double total)
{
	return json_real(isfinite(total) ? total : 0);
}

static json_t *waste_to_json(const struct waste_row *row)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "name", json_text(row->group ?: ""),
			 "jobs", json_count(row->jobs), "core_hours", amount(row->all_core_hours),
			 "measured_core_hours", amount(row->core_hours), "idle_core_hours",
			 amount(row->idle_core_hours), "gib_hours", amount(row->gib_hours),
			 "idle_gib_hours", amount(row->idle_gib_hours));
}

static json_t *groups_to_json(const struct waste_totals *totals, bool are_users)
{
	struct waste_totals sorted = {0};
	json_t *rows = json_array();

	array_each (row, &totals->rows)
		array_push(&sorted.rows, *row);
	waste_sort(&sorted, true);
	for (size_t i = 0; i < sorted.rows.count && (are_users || i < GROUPS_SHOWN); i++) {
		json_t *row = waste_to_json(&sorted.rows.items[i]);

		if (are_users)
			json_object_set_new(row, "folder",
					    listing_folder(sorted.rows.items[i].group));
		json_array_append_new(rows, row);
	}
	array_free(&sorted.rows);
	return json_pack("{s:o, s:o}", "left_out",
			 json_count(totals->rows.count - json_array_size(rows)), "rows", rows);
}

static json_t *io_to_json(struct io_totals io)
{
	return json_pack("{s:o, s:o, s:o, s:o}", "read_bytes", json_count(io.read_bytes),
			 "write_bytes", json_count(io.write_bytes), "calls", json_count(io.calls),
			 "time_s", json_figure(io.time_s));
}

/* `rows` is sorted, and has a row for each file system and user. */
static json_t *file_system_to_json(const struct load_totals *rows, const struct load_row *whole)
{
	json_t *object = io_to_json(whole->io), *users = json_array();
	size_t user_count = 0;

	array_each (row, &rows->rows) {
		if (strcmp(row->path, whole->path) != 0 || user_count++ >= USERS_OF_FILE_SYSTEM)
			continue;

		json_t *user = io_to_json(row->io);

		json_object_update_new(
			user, json_pack("{s:o, s:o, s:o}", "user", json_text(row->group), "folder",
					listing_folder(row->group), "jobs", json_count(row->jobs)));
		json_array_append_new(users, user);
	}
	json_object_update_new(object,
			       json_pack("{s:o, s:o, s:b, s:o, s:o}", "path",
					 json_text(whole->path), "fs_type",
					 json_text(whole->fs_type), "is_shared", whole->is_shared,
					 "user_count", json_count(user_count), "users", users));
	return object;
}

static json_t *load_to_json(const struct load_totals *totals)
{
	AUTO_TEXT_INDEX struct text_index paths = {0};
	struct load_totals sorted = {0}, wholes = {0};
	json_t *rows = json_array();

	array_each (row, &totals->rows) {
		size_t number = text_index_add(&paths, row->path);

		array_push(&sorted.rows, *row);
		if (number < wholes.rows.count)
			io_totals_add(&wholes.rows.items[number].io, row->io, 1);
		else
			array_push(&wholes.rows, *row);
	}
	load_sort(&sorted);
	load_sort(&wholes);
	for (size_t i = 0; i < wholes.rows.count && i < FILE_SYSTEMS_SHOWN; i++)
		json_array_append_new(rows, file_system_to_json(&sorted, &wholes.rows.items[i]));
	array_free(&sorted.rows);
	array_free(&wholes.rows);
	return rows;
}

static json_t *states_to_json(const struct waste_totals *totals)
{
	json_t *states = json_object();

	for (int state = 0; state < JOB_STATE_COUNT; state++) {
		long number = text_index_find(&totals->groups, job_state_names[state]);

		if (number >= 0 && state != JOB_COMPLETED)
			json_object_set_new(states, job_state_names[state],
					    json_count(totals->rows.items[number].jobs));
	}
	return states;
}

/* With 0 days, it is the period of all jobs. */
static void end_period(struct site_totals *totals, int days)
{
	json_t *period = json_pack("{s:i, s:o, s:o, s:o, s:o}", "days", days, "all",
				   waste_to_json(totals->all.rows.items ?: &(struct waste_row){0}),
				   "states", states_to_json(&totals->by_state), "findings",
				   finding_totals_to_json(&totals->findings), "file_systems",
				   load_to_json(&totals->load));

	for (int by = 0; by < SITE_GROUPING_COUNT; by++)
		json_object_set_new(period, grouping_names[by],
				    groups_to_json(&totals->by[by], by == SITE_BY_USER));
	totals->periods = totals->periods ?: json_array();
	json_array_append_new(totals->periods, period);
}

/* A start in the future is a fault or a forgery, and must not push all other jobs out of view. */
static void follow_time(struct site_totals *totals, double start_s)
{
	if (start_s > 0 && start_s < (double)time(NULL) + DAY_S) {
		totals->from_s = DAY_S * floor(start_s / DAY_S);
		totals->to_s = totals->to_s ?: totals->from_s + DAY_S;
	}
	for (size_t i = json_array_size(totals->periods);
	     totals->to_s && i < COUNT_OF(period_days) &&
	     !(start_s >= totals->to_s - period_days[i] * DAY_S);
	     i++)
		end_period(totals, period_days[i]);
}

static void add_to_chart(struct site_totals *totals, const struct job_row *job, double start_s)
{
	double age_s = totals->to_s - start_s,
	       step_s = age_s > DAYS_BY_HOUR * DAY_S ? DAY_S : HOUR_S;
	char bin[32];

	if (!(start_s > 0 && age_s > 0 && age_s <= DAYS_IN_CHART * DAY_S))
		return;
	snprintf(bin, sizeof(bin), "%lld", (long long)(step_s * floor(start_s / step_s)));
	waste_add(&totals->by_hour, bin, job);
}

static const char *bounded(const struct text_index *names, const char *name, size_t most)
{
	return names->count < most || text_index_has(names, name ?: "") ? name : OTHERS;
}

static void add_load(struct site_totals *totals, const struct job_row *job)
{
	array_each (file_system, &job->file_systems) {
		struct text_index *mounts = &totals->mounts[file_system->is_shared.is_true];
		struct job_file_system one = *file_system;

		one.path = (char *)bounded(mounts, one.path, MOST_MOUNTS);
		text_index_add(mounts, one.path ?: "");
		load_add(&totals->load, job->user, &(struct job_row){.file_systems = {&one, 1, 1}},
			 totals->jobs);
	}
}

void site_totals_add(struct site_totals *totals, const struct job_row *job)
{
	const char *const groups[] = {job->user, job->account, job->program};
	double start_s = job_start_s(job);

	follow_time(totals, start_s);
	totals->jobs++;
	waste_add(&totals->all, NULL, job);
	waste_add(&totals->by_state, bounded(&totals->by_state.groups, job->state, MOST_GROUPS),
		  job);
	for (int by = 0; by < SITE_GROUPING_COUNT; by++)
		waste_add(&totals->by[by],
			  bounded(&totals->by[by].groups, groups[by],
				  by == SITE_BY_USER ? SIZE_MAX : MOST_GROUPS),
			  job);
	add_to_chart(totals, job, start_s);
	add_load(totals, job);
	finding_totals_add(&totals->findings, job);
}

json_t *site_totals_end(struct site_totals *totals)
{
	json_t *hours = json_array();

	end_period(totals, 0);
	array_each (row, &totals->by_hour.rows)
		json_array_append_new(hours, waste_to_json(row));

	AUTO_JSON json_t *all =
		json_pack("{s:o, s:o, s:O, s:o}", "from", json_count(totals->from_s), "to",
			  json_count(totals->to_s), "periods", totals->periods, "hours", hours);
	AUTO_FREE char *text =
		alloc_checked(json_dumps(all, JSON_COMPACT | JSON_REAL_PRECISION(9)));

	return deflated_text(text, strlen(text));
}

void site_totals_free(struct site_totals *totals)
{
	json_decref(totals->periods);
	waste_free(&totals->all);
	waste_free(&totals->by_state);
	waste_free(&totals->by_hour);
	for (int by = 0; by < SITE_GROUPING_COUNT; by++)
		waste_free(&totals->by[by]);
	load_free(&totals->load);
	text_index_free(&totals->mounts[0]);
	text_index_free(&totals->mounts[1]);
	finding_totals_free(&totals->findings);
}
