#include "report/site/finding_totals.h"

#include <string.h>

#include "report/site/listing.h"

/* There are far fewer findings, but a forged profile can name any. */
#define MOST_IDS 1000
#define FINDINGS_SHOWN 40
#define USERS_SHOWN 5
#define LONGEST_SENTENCES 1000

struct finding_user {
	char *name;
	size_t jobs;
	double core_hours;
};

struct finding_total {
	char *id;
	size_t jobs;
	double core_hours, worst_core_hours;
	json_t *worst;
	bool worst_has_advice; /* older profiles store only a finding's id and cost */
	ARRAY(struct finding_user) users;
	struct text_index user_numbers;
};

static json_t *short_text(const char *text)
{
	AUTO_FREE char *start = text ? alloc_copy(text, strnlen(text, LONGEST_SENTENCES)) : NULL;

	return json_text(start);
}

static void set_worst(struct finding_total *total, const struct job_row *job,
		      const struct job_finding *finding)
{
	AUTO_FREE char *key = listing_key(job);

	json_decref(total->worst);
	total->worst =
		json_pack("{s:s, s:o, s:o, s:o, s:o}", "key", key, "id", short_text(job->id),
			  "folder", listing_folder(job->user), "summary",
			  short_text(finding->summary), "advice", short_text(finding->advice));
}

static void add_finding(struct finding_total *total, const struct job_row *job,
			const struct job_finding *finding)
{
	double hours = listing_finding_cost(job, finding);
	size_t number = text_index_add(&total->user_numbers, job->user ?: "");
	struct finding_user *user =
		number < total->users.count
			? &total->users.items[number]
			: array_push(&total->users, {.name = alloc_string(job->user ?: "")});

	user->jobs++;
	user->core_hours += hours;
	total->jobs++;
	total->core_hours += hours;
	if (total->worst && (ORDER(!!finding->advice, total->worst_has_advice)
				     ?: ORDER(hours, total->worst_core_hours)) <= 0)
		return;
	total->worst_core_hours = hours;
	total->worst_has_advice = finding->advice;
	set_worst(total, job, finding);
}

/* A job may have one finding several times, about different files. The worst counts. */
static bool is_repeat(const struct job_row *job, const struct job_finding *finding)
{
	for (const struct job_finding *other = job->findings.items; other < finding; other++)
		if (!strcmp(other->id ?: "", finding->id))
			return true;
	return false;
}

void finding_totals_add(struct finding_totals *totals, const struct job_row *job)
{
	for (size_t i = 0; i < job->findings.count && i < LISTING_MOST_FINDINGS; i++) {
		const struct job_finding *finding = &job->findings.items[i];

		if (!finding->id || is_repeat(job, finding) ||
		    (totals->rows.count == MOST_IDS && !text_index_has(&totals->ids, finding->id)))
			continue;

		size_t number = text_index_add(&totals->ids, finding->id);

		add_finding(number < totals->rows.count
				    ? &totals->rows.items[number]
				    : array_push(&totals->rows, {.id = alloc_string(finding->id)}),
			    job, finding);
	}
}

static int compare_users(const void *first, const void *second)
{
	const struct finding_user *a = first, *b = second;

	return ORDER(b->core_hours, a->core_hours) ?: ORDER(b->jobs, a->jobs) ?: strcmp(a->name, b->name);
}

static json_t *users_to_json(const struct finding_total *total)
{
	AUTO_FREE struct finding_user *users =
		alloc_copy(total->users.items, total->users.count * sizeof(*users));
	json_t *rows = json_array();

	qsort(users, total->users.count, sizeof(*users), compare_users);
	for (size_t i = 0; i < total->users.count && i < USERS_SHOWN; i++)
		json_array_append_new(rows, json_pack("{s:o, s:o, s:o, s:o}", "user",
						      json_text(users[i].name), "folder",
						      listing_folder(users[i].name), "jobs",
						      json_count(users[i].jobs), "core_hours",
						      json_figure(users[i].core_hours)));
	return rows;
}

static int compare_totals(const void *first, const void *second)
{
	const struct finding_total *a = first, *b = second;

	return ORDER(b->core_hours, a->core_hours) ?: ORDER(b->jobs, a->jobs) ?: strcmp(a->id, b->id);
}

json_t *finding_totals_to_json(const struct finding_totals *totals)
{
	ARRAY(struct finding_total) sorted = {0};
	json_t *rows = json_array();

	array_each (total, &totals->rows)
		array_push(&sorted, *total);
	array_sort(&sorted, compare_totals);
	for (size_t i = 0; i < sorted.count && i < FINDINGS_SHOWN; i++) {
		const struct finding_total *total = &sorted.items[i];

		json_array_append_new(
			rows, json_pack("{s:o, s:o, s:o, s:O, s:o, s:o}", "id",
					short_text(total->id), "jobs", json_count(total->jobs),
					"core_hours", json_figure(total->core_hours), "worst",
					total->worst, "user_count", json_count(total->users.count),
					"users", users_to_json(total)));
	}
	array_free(&sorted);
	return rows;
}

void finding_totals_free(struct finding_totals *totals)
{
	array_each (total, &totals->rows) {
		array_each (user, &total->users)
			free(user->name);
		array_free(&total->users);
		text_index_free(&total->user_numbers);
		json_decref(total->worst);
		free(total->id);
	}
	array_free(&totals->rows);
	text_index_free(&totals->ids);
}
