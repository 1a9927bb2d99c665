/* One pass over the jobs adds up their waste. A second gets the details of the few that are named.
 */
#include "store/digests/digests.h"

#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "base/id_table.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"
#include "model/job_names.h"
#include "store/digests/job_sizing.h"

#define DAY_S (24 * HOUR_S)
#define LONGEST_JOB_DAYS 30
#define MOST_ITEMS 5
/* Jobs that used more of their CPUs than this leaves are doing well, however large they are. */
#define LEAST_IDLE_SHARE 0.2
/* Of the user's first item. */
#define LEAST_ITEM_SHARE 0.02

/* There may be one for every job, so it holds no text. */
struct item_tally {
	uint64_t worst_hash;
	uint32_t digest, jobs;
	float core_hours, idle_core_hours;
	float worst_idle, worst_cpus, worst_nodes;
	int32_t item; /* in its digest, or -1 */
};

struct digest_search {
	struct digest_set *set;
	struct job_query query;
	job_filter_list filters;
	double ended_since_s;
	struct text_index users;
	struct id_table tally_numbers, requeued;
	ARRAY(struct item_tally) tallies;
};

static void search_free(struct digest_search *search)
{
	job_filters_free(&search->filters);
	text_list_free(&search->query.conditions);
	text_index_free(&search->users);
	id_table_free(&search->tally_numbers);
	id_table_free(&search->requeued);
	array_free(&search->tallies);
}

bool job_is_interactive(const struct job_row *job)
{
	return (job->steps == 0 && !(job->profiles > 0)) ||
	       text_is_in(job->name, NAME_LIST("interactive", "bash", "sh", "zsh", "tcsh", "csh"));
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_name(seed, text ?: "", strlen(text ?: ""));
}

/* Jobs that were given no name are told apart by their array, or by their program and size. */
static uint64_t item_hash(const struct job_row *job)
{
	uint64_t hash = hash_text(hash_text(0, job->user), job->name);
	size_t array_length = strcspn(job->id ?: "", "_[");

	if (job_is_interactive(job))
		return hash_number(hash, 1);
	if (job->name && !job_name_is_generic(job->name))
		return hash;
	if (job->id && job->id[array_length])
		return hash_name(hash, job->id, array_length);
	return hash_number(hash_text(hash, job->program), fmin(job->cpus, UINT32_MAX));
}

static uint64_t attempt_hash(const struct job_row *job)
{
	return hash_number(hash_text(hash_text(0, job->id), job->started_at),
			   fmin(job->attempt, UINT32_MAX));
}

static bool has_ended(const struct job_row *job)
{
	return job->user && !text_is_in(job->state, NAME_LIST("running"));
}

static struct digest *digest_of(struct digest_search *search, const char *user)
{
	struct digest_set *set = search->set;
	size_t number = text_index_add(&search->users, user);
	struct error error;

	if (number < set->digests.count)
		return &set->digests.items[number];

	struct digest *digest = array_push(
		&set->digests, {alloc_string(user), .first_start_s = NAN, .last_end_s = NAN});

	if (!set->can_mail(user)) {
		log_warning("skipping the user '%s', whose name is not a mail address", user);
		digest->is_skipped = true;
	} else if (!sent_jobs_read(&digest->sent, set->log, user, &search->filters, &error)) {
		log_error(&error);
		digest->is_skipped = true;
		set->unreadable_logs++;
	}
	return digest;
}

/* A job's later attempts are visited first. */
static bool is_earlier_attempt(struct digest_search *search, const struct job_row *job)
{
	uint64_t hash = hash_text(hash_text(0, job->user), job->id);

	if (id_table_find(&search->requeued, hash))
		return true;
	if (job->attempt > 0)
		id_table_add(&search->requeued, hash, 1);
	return false;
}

static void add_to_item(struct digest_search *search, const struct digest *digest,
			const struct job_row *job, bool is_new)
{
	uint32_t owner = digest - search->set->digests.items;
	uint64_t hash = item_hash(job);
	int32_t id = id_table_find(&search->tally_numbers, hash);

	if (!id) {
		array_push(&search->tallies, {.digest = owner, .worst_idle = -1, .item = -1});
		id = id_table_add(&search->tally_numbers, hash, search->tallies.count);
	}

	struct item_tally *tally = &search->tallies.items[id - 1];

	if (tally->digest != owner)
		return;
	tally->jobs += is_new || !tally->jobs;
	tally->core_hours += job->core_hours;
	tally->idle_core_hours += job->idle_core_hours;
	if ((float)job->idle_core_hours <= tally->worst_idle)
		return;
	tally->worst_hash = attempt_hash(job);
	tally->worst_idle = job->idle_core_hours;
	tally->worst_cpus = either(job->cpus, 0);
	tally->worst_nodes = either(job->nodes, 0);
}

static void add_waste(const struct job_row *job, void *context)
{
	struct digest_search *search = context;
	double start_s = job_start_s(job), end_s = start_s + job->wall_s;

	if (!has_ended(job) || isnan(job->core_hours + job->idle_core_hours + end_s) ||
	    end_s < search->ended_since_s)
		return;

	struct digest *digest = digest_of(search, job->user);

	if (digest->is_skipped)
		return;

	bool is_new = !is_earlier_attempt(search, job);

	if (sent_jobs_have(&digest->sent, job)) {
		search->set->sent_before += is_new;
		return;
	}

	AUTO_FREE char *line = sent_log_line(job);

	for (const char *letter = line; *letter; letter++)
		array_push(&digest->log_lines, {*letter});
	digest->totals.jobs += is_new;
	digest->totals.core_hours += job->core_hours;
	digest->totals.idle_core_hours += job->idle_core_hours;
	digest->first_start_s = fmin(digest->first_start_s, start_s);
	digest->last_end_s = fmax(digest->last_end_s, end_s);
	add_to_item(search, digest, job, is_new);
}

static int compare_tallies(const void *first, const void *second)
{
	const struct item_tally *a = *(struct item_tally *const *)first,
				*b = *(struct item_tally *const *)second;

	return ORDER(b->idle_core_hours, a->idle_core_hours) ?: ORDER(a, b);
}

static bool choose_items(struct digest_search *search)
{
	struct digest_set *set = search->set;
	ARRAY(struct item_tally *) wasteful = {0};

	array_each (tally, &search->tallies)
		if (set->digests.items[tally->digest].totals.idle_core_hours >=
			    set->least_core_hours &&
		    tally->idle_core_hours > LEAST_IDLE_SHARE * tally->core_hours)
			array_push(&wasteful, {tally});
	array_sort(&wasteful, compare_tallies);
	array_each (each, &wasteful) {
		struct item_tally *tally = *each;
		struct digest *digest = &set->digests.items[tally->digest];

		if (digest->items.count == MOST_ITEMS ||
		    (digest->items.count &&
		     tally->idle_core_hours <
			     LEAST_ITEM_SHARE * digest->items.items->totals.idle_core_hours))
			continue;
		tally->item = digest->items.count;

		struct digest_item *item = array_push(
			&digest->items,
			{.totals = {tally->jobs, tally->core_hours, tally->idle_core_hours}});

		schema_init(job_row_schema(), &item->worst);
		schema_init(size_advice_schema(), &item->advice);
	}

	bool has_any = wasteful.count;

	array_free(&wasteful);
	return has_any;
}

static void add_details(const struct job_row *job, void *context)
{
	struct digest_search *search = context;
	int32_t id = has_ended(job) ? id_table_find(&search->tally_numbers, item_hash(job)) : 0;
	const struct item_tally *tally = id ? &search->tallies.items[id - 1] : NULL;

	if (!tally || tally->item < 0)
		return;

	struct digest *digest = &search->set->digests.items[tally->digest];
	struct digest_item *item = &digest->items.items[tally->item];

	if (strcmp(job->user, digest->user) != 0)
		return;
	if (!item->has_worst && attempt_hash(job) == tally->worst_hash) {
		schema_copy(job_row_schema(), &item->worst, job);
		item->has_worst = true;
	}
	if (either(job->cpus, 0) == tally->worst_cpus &&
	    either(job->nodes, 0) == tally->worst_nodes)
		job_sample_add(&item->sample, job);
}

static void item_free(struct digest_item *item)
{
	schema_clear(job_row_schema(), &item->worst);
	schema_clear(size_advice_schema(), &item->advice);
	array_each (job, &item->sample)
		schema_clear(job_row_schema(), job);
	array_free(&item->sample);
}

/* A job may have been removed between the two passes. */
static void drop_items_without_job(struct digest *digest)
{
	size_t kept = 0;

	array_each (item, &digest->items) {
		if (item->has_worst)
			digest->items.items[kept++] = *item;
		else
			item_free(item);
	}
	digest->items.count = kept;
}

static bool choose_period(struct digest_search *search, struct error *error)
{
	CLEANUP(job_filters_free) job_filter_list given = {0};
	bool has_period = false;

	array_each (condition, &search->set->query->conditions)
		text_list_add(&search->query.conditions, *condition);
	if (!job_filters_parse(&given, &search->query.conditions, error))
		return false;
	array_each (filter, &given)
		has_period |= JOB_COLUMN_IS(filter->column, started_at) ||
			      (JOB_COLUMN_IS(filter->column, id) &&
			       filter->condition.relations == RELATION_EQUAL);
	if (!has_period) {
		search->ended_since_s = (double)time(NULL) - DIGEST_DAYS * DAY_S;
		text_list_printf(&search->query.conditions, "started>=%dd",
				 DIGEST_DAYS + LONGEST_JOB_DAYS);
	}
	return job_filters_parse(&search->filters, &search->query.conditions, error);
}

static int compare_users(const void *first, const void *second)
{
	const struct digest *a = first, *b = second;

	return strcmp(a->user, b->user);
}

bool digest_set_find(struct digest_set *set, struct error *error)
{
	CLEANUP(search_free) struct digest_search search = {set, .query = *set->query};

	search.query.conditions = (text_list){0};
	search.query.details = 0;
	if (!choose_period(&search, error) ||
	    !job_query_each(&search.query, add_waste, &search, error))
		return false;
	search.query.details = JOB_FINDINGS | JOB_PATHS;
	if (choose_items(&search) && !job_query_each(&search.query, add_details, &search, error))
		return false;
	array_each (digest, &set->digests) {
		drop_items_without_job(digest);
		array_push(&digest->log_lines, {'\0'});
	}
	array_sort(&set->digests, compare_users);
	return true;
}

void digest_advise(struct digest *digest, const struct libraries *libraries)
{
	array_each (item, &digest->items)
		if (!job_is_interactive(&item->worst))
			item->advice = job_sample_advice(&item->sample, &item->worst, libraries);
}

void digest_set_free(struct digest_set *set)
{
	array_each (digest, &set->digests) {
		array_each (item, &digest->items)
			item_free(item);
		array_free(&digest->items);
		array_free(&digest->log_lines);
		sent_jobs_free(&digest->sent);
		free(digest->user);
	}
	array_free(&set->digests);
}
