#include "store/jobs/index/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "store/jobs/index/ledger.h"
#include "store/jobs/index/reading.h"
#include "store/jobs/index/update.h"
#include "store/layout.h"

/* Fewer are read in a few hundredths of a second. */
#define FEWEST_INDEXED_PROFILES 200
#define DAY_S (24.0 * HOUR_S)
/* How far back the scheduler is asked, at least and at most. */
#define SHORTEST_HISTORY_S (30 * DAY_S)
#define LONGEST_HISTORY_S (400 * DAY_S)
/* Another command may replace a segment while this one repairs the index. */
#define ATTEMPTS 3

struct snapshot_request {
	const job_filter_list *filters;
	bool with_details;
};

/* What the rows so far say of the store. */
struct store_outline {
	char first_batch_start[UNITS_TEXT_BYTES];
	bool has_profiles, has_joined_job;
};

static bool open_store(struct job_snapshot *snapshot, const char *path, struct error *error)
{
	struct open_store *store = &snapshot->store;
	struct stat status;
	bool is_found = !stat(path, &status), is_file = is_found && S_ISREG(status.st_mode);

	snapshot->path = is_file ? file_folder_of(path) : alloc_string(path);
	store->path = snapshot->path;
	store->only = is_file ? basename(path) : NULL;
	store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->folder < 0) {
		error_system(error, "cannot read '%s'", path);
		return error_remedy(error, "Name the folder that holds the jobs' profiles, or set "
					   "WHORL_PROFILES to it.");
	}
	owners_init(&snapshot->owners, is_found ? status.st_uid : 0);
	return true;
}

static void find_changes(struct job_snapshot *snapshot)
{
	changes_free(&snapshot->changes);
	snapshot->store.ledger = snapshot->place.ledger;
	changes_find(&snapshot->changes, &snapshot->store, &snapshot->catalog);
}

static void read_catalog(struct job_snapshot *snapshot)
{
	catalog_free(&snapshot->catalog);
	catalog_read(&snapshot->catalog, snapshot->place.index);
}

/* The accounting of a whole site is too large to be fetched for every query. */
static bool is_whole_site(const struct job_snapshot *snapshot)
{
	struct stat status;

	return !fstatat(snapshot->store.folder, LAYOUT_OWNERS, &status, AT_SYMLINK_NOFOLLOW) &&
	       layout_is_of_service(&status) && sacct_is_present() &&
	       job_records_visible_user(snapshot->path) == EVERY_USER;
}

static void choose_place(struct job_snapshot *snapshot)
{
	const char *wish = snapshot->store.only ? "off" : getenv("WHORL_INDEX") ?: "";
	bool is_off = !strcmp(wish, "off");

	if (!is_off)
		snapshot->place = index_place_open(snapshot->store.folder, snapshot->path, false);
	read_catalog(snapshot);
	find_changes(snapshot);
	if (is_off || snapshot->place.index >= 0)
		return;
	if (!strcmp(wish, "on") || snapshot->changes.profiles >= FEWEST_INDEXED_PROFILES ||
	    is_whole_site(snapshot)) {
		snapshot->place = index_place_open(snapshot->store.folder, snapshot->path, true);
		snapshot->store.ledger = snapshot->place.ledger;
	}
}

static void add_to_outline(struct store_outline *outline, const struct index_segment *segment)
{
	if (*segment->first_batch_start &&
	    (!*outline->first_batch_start ||
	     strcmp(segment->first_batch_start, outline->first_batch_start) < 0))
		memcpy(outline->first_batch_start, segment->first_batch_start, UNITS_TEXT_BYTES);
	outline->has_profiles |= segment->has_profiles;
	outline->has_joined_job |= segment->has_joined_job;
}

static struct store_outline outline_of(const struct job_snapshot *snapshot,
				       const source_list *fresh)
{
	struct store_outline outline = {0};
	struct index_segment described = {0};

	array_each (segment, &snapshot->catalog.segments)
		add_to_outline(&outline, segment);
	if (fresh)
		segment_describe(&described, fresh);
	add_to_outline(&outline, &described);
	return outline;
}

/* NAN if the scheduler has nothing to add. */
static double history_start_s(const struct job_snapshot *snapshot, const source_list *fresh)
{
	struct store_outline outline = outline_of(snapshot, fresh);
	double now_s = (double)time(NULL), start_s = NAN;
	struct tm moment = {0};

	if (strptime(outline.first_batch_start, "%FT%T", &moment))
		start_s = fmax((double)timegm(&moment), now_s - LONGEST_HISTORY_S);
	if (job_records_belong_in(snapshot->path, outline.has_profiles, true))
		start_s = fmin(start_s, now_s - SHORTEST_HISTORY_S);
	/* A job's record may start before its first profile does, and a clock may be ahead. */
	return isnan(start_s) ? NAN : (floor(fmin(start_s, now_s) / DAY_S) - 1) * DAY_S;
}

static void add_record(const struct job_record *record, void *sources)
{
	sources_add_record(sources, record);
}

/* Returns whether the ledger has grown. */
static bool ask_scheduler(struct job_snapshot *snapshot, const source_list *fresh)
{
	if (snapshot->has_asked_scheduler || !sacct_is_present())
		return false;

	struct ledger_progress progress = {.until_s = history_start_s(snapshot, fresh)};
	uid_t user = job_records_visible_user(snapshot->path);
	int ledger = snapshot->place.index < 0 ? -1 : snapshot->place.ledger;
	struct error error;

	snapshot->has_asked_scheduler = true;
	if (isnan(progress.until_s))
		return false;

	bool has_answered =
		(ledger < 0 || ledger_extend(ledger, progress.until_s, user, &progress, &error)) &&
		job_records_each(&(struct sacct_query){progress.until_s, NAN, .user = user},
				 add_record, &snapshot->records, &error);

	if (!has_answered && error.number != ENODEV)
		log_warning("%s; so jobs may lack their accounting, or be missing", error.cause);
	return progress.has_grown;
}

static int compare_numbers(const void *first, const void *second)
{
	return ORDER(*(const int64_t *)first, *(const int64_t *)second);
}

bool job_snapshot_is_fresh(const struct job_snapshot *snapshot, int64_t number)
{
	return snapshot->fresh_numbers.count &&
	       bsearch(&number, snapshot->fresh_numbers.items, snapshot->fresh_numbers.count,
		       sizeof(number), compare_numbers);
}

static bool is_of_fresh_job(const struct index_source *source, void *snapshot)
{
	return job_snapshot_is_fresh(snapshot, source->number);
}

static void add_copies(source_list *sources, const source_list *more)
{
	array_each (source, more) {
		size_t size = source->bytes.count;

		array_push(sources, {source->number, alloc_string(source->key), source->kind,
				     .bytes = {alloc_copy(source->bytes.items, size), size, size}});
	}
}

/* A fresh job's rows are made anew, from its fresh sources and those that the index has. */
static bool add_indexed_sources(struct job_snapshot *snapshot, source_list *fresh)
{
	size_t done = SIZE_MAX;

	snapshot->fresh_numbers.count = 0;
	array_each (source, fresh)
		array_push(&snapshot->fresh_numbers, {source->number});
	array_sort(&snapshot->fresh_numbers, compare_numbers);
	array_each (number, &snapshot->fresh_numbers) {
		size_t index = catalog_segment_of(&snapshot->catalog, *number);

		if (index != done &&
		    !segment_read_sources(&snapshot->catalog.segments.items[index],
					  snapshot->place.index, is_of_fresh_job, snapshot, fresh))
			return false;
		done = index;
	}
	return true;
}

static void close_segments(struct job_snapshot *snapshot)
{
	array_each (open, &snapshot->segments)
		segment_close(&open->cursor);
	array_free(&snapshot->segments);
}

static int compare_last_starts(const void *first, const void *second)
{
	return strcmp(((const struct open_segment *)second)->segment.last_start,
		      ((const struct open_segment *)first)->segment.last_start);
}

static enum update_outcome open_segments(struct job_snapshot *snapshot, source_list *fresh,
					 const struct snapshot_request *request)
{
	add_copies(fresh, &snapshot->records);
	if (!add_indexed_sources(snapshot, fresh))
		return UPDATE_FOUND_DAMAGE;
	sources_sort(fresh);

	struct open_segment *held = array_push(&snapshot->segments, {.is_fresh = true});
	struct store_outline outline = outline_of(snapshot, NULL);

	if (!segment_hold(&held->segment, &held->cursor, fresh))
		return UPDATE_CANNOT_WRITE;
	add_to_outline(&outline, &held->segment);
	snapshot->shows_unprofiled_jobs =
		job_records_belong_in(snapshot->path, outline.has_profiles, outline.has_joined_job);
	array_each (segment, &snapshot->catalog.segments)
		if (segment->id &&
		    job_filters_allow_period(request->filters, segment->first_start,
					     segment->last_start) &&
		    !segment_open(&array_push(&snapshot->segments, {.segment = *segment})->cursor,
				  segment, snapshot->place.index, request->with_details))
			return UPDATE_FOUND_DAMAGE;
	array_sort(&snapshot->segments, compare_last_starts);
	return UPDATE_DONE;
}

static enum update_outcome update(struct job_snapshot *snapshot)
{
	return index_update(&snapshot->catalog, snapshot->place.index, &snapshot->store,
			    &snapshot->changes);
}

static enum update_outcome take_from_index(struct job_snapshot *snapshot,
					   const struct snapshot_request *request)
{
	CLEANUP(sources_free) source_list fresh = {0};
	enum update_outcome outcome = update(snapshot);

	if (outcome == UPDATE_DONE && ask_scheduler(snapshot, NULL)) {
		find_changes(snapshot);
		outcome = update(snapshot);
	}
	add_copies(&fresh, &snapshot->changes.running);
	return outcome ?: open_segments(snapshot, &fresh, request);
}

static void repair(struct job_snapshot *snapshot)
{
	close_segments(snapshot);
	read_catalog(snapshot);
	for (size_t i = 0; i < snapshot->catalog.segments.count; i++) {
		if (segment_is_sound(&snapshot->catalog.segments.items[i], snapshot->place.index))
			continue;
		catalog_retire(&snapshot->catalog.segments.items[i], snapshot->place.index);
		catalog_forget(&snapshot->catalog, i);
	}
	find_changes(snapshot);
}

/* The ledger is still read, and no longer extended. */
static void give_up_index(struct job_snapshot *snapshot)
{
	log_warning("cannot update the index of '%s', so every profile is read; the disk or your "
		    "quota may be full",
		    snapshot->path);
	close_segments(snapshot);
	close_descriptor(&snapshot->place.index);
	snapshot->place.index = -1;
	read_catalog(snapshot);
	find_changes(snapshot);
}

static void warn_of_files(const struct job_snapshot *snapshot, const source_list *sources,
			  int64_t count)
{
	array_each (source, sources) {
		if (source->kind != SOURCE_UNREADABLE)
			continue;
		log_warning("skipping %s file%s in '%s'%s %s", COUNT_TEXT(count), PLURAL(count),
			    snapshot->path,
			    count == 1 ? ":" : ", for example:", (const char *)source->bytes.items);
		return;
	}
}

static bool is_unreadable(const struct index_source *source, void *unused)
{
	(void)unused;
	return source->kind == SOURCE_UNREADABLE;
}

static void warn_of_indexed_files(const struct job_snapshot *snapshot)
{
	CLEANUP(sources_free) source_list examples = {0};
	int64_t count = 0;

	array_each (segment, &snapshot->catalog.segments) {
		if (segment->unreadable_files && !examples.count)
			segment_read_sources(segment, snapshot->place.index, is_unreadable, NULL,
					     &examples);
		count += segment->unreadable_files;
	}
	warn_of_files(snapshot, &examples, count);
}

static bool take_from_files(struct job_snapshot *snapshot, const struct snapshot_request *request,
			    struct error *error)
{
	CLEANUP(sources_free) source_list fresh = {0};
	unread_file_list files = reading_list_unread(&snapshot->changes);
	int64_t unreadable = 0;

	reading_add_sources(&snapshot->store, files.items, files.count, &fresh);
	array_free(&files);
	add_copies(&fresh, &snapshot->changes.running);
	sources_sort(&fresh);
	array_each (source, &fresh)
		unreadable += source->kind == SOURCE_UNREADABLE;
	warn_of_files(snapshot, &fresh, unreadable);
	ask_scheduler(snapshot, &fresh);
	if (open_segments(snapshot, &fresh, request) == UPDATE_DONE)
		return true;
	error_system(error, "cannot hold the jobs of '%s' in memory", snapshot->path);
	return error_remedy(error, "Check the limits that `ulimit -a` shows.");
}

static bool use_index(struct job_snapshot *snapshot, const struct snapshot_request *request)
{
	enum update_outcome outcome = take_from_index(snapshot, request);

	for (int i = 1; outcome == UPDATE_FOUND_DAMAGE && i < ATTEMPTS; i++) {
		repair(snapshot);
		outcome = take_from_index(snapshot, request);
	}
	if (outcome == UPDATE_DONE)
		warn_of_indexed_files(snapshot);
	else
		give_up_index(snapshot);
	return outcome == UPDATE_DONE;
}

bool job_snapshot_take(struct job_snapshot *snapshot, const char *path,
		       const struct libraries *libraries, const job_filter_list *filters,
		       bool with_details, struct error *error)
{
	const struct snapshot_request request = {filters, with_details};
	const struct store_changes *changes = &snapshot->changes;

	*snapshot = (struct job_snapshot){
		.store = {.ledger = -1, .libraries = libraries, .owners = &snapshot->owners},
		.place = NO_INDEX_PLACE};
	if (!open_store(snapshot, path, error))
		return false;
	file_allow_many();
	choose_place(snapshot);
	if (changes->unreadable_folders)
		log_warning("skipping %s folder%s%s %s", COUNT_TEXT(changes->unreadable_folders),
			    PLURAL(changes->unreadable_folders),
			    changes->unreadable_folders == 1 ? ":" : ", for example:",
			    changes->first_failure.cause);
	return (snapshot->place.index >= 0 && use_index(snapshot, &request)) ||
	       take_from_files(snapshot, &request, error);
}

void job_snapshot_free(struct job_snapshot *snapshot)
{
	close_segments(snapshot);
	array_free(&snapshot->fresh_numbers);
	sources_free(&snapshot->records);
	changes_free(&snapshot->changes);
	catalog_free(&snapshot->catalog);
	index_place_close(&snapshot->place);
	owners_free(&snapshot->owners);
	close_descriptor(&snapshot->store.folder);
	free(snapshot->path);
}
