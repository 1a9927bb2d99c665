#include "store/jobs/index/update.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/jobs/index/reading.h"
#include "store/jobs/index/segment.h"

/* A segment is rewritten whole for one new profile, and a query opens each that it needs. */
#define SEGMENT_SOURCES_WANTED 3000UL
#define FILES_AT_ONCE 12000UL
/* A long update saves its progress, in case it is killed. */
#define CHECKPOINT_S 20

struct index_update {
	struct catalog *catalog;
	int index;
	struct store_changes *changes;
	ARRAY(int64_t) stale; /* a number in each segment that has sources to drop */
	enum update_outcome outcome;
};

static void update_free(struct index_update *update)
{
	array_free(&update->stale);
}

static bool fail(struct index_update *update, enum update_outcome outcome)
{
	update->outcome = outcome;
	return false;
}

static void widen(struct index_origin *origin, int64_t low, int64_t high)
{
	origin->low = MIN(origin->low, low);
	origin->high = MAX(origin->high, high);
}

/* Returns whether the source's file is still there, unchanged. If so, it need not be read. */
static bool confirm(const struct index_source *source, void *context)
{
	const struct index_update *update = context;
	struct origin_change *change = changes_origin(update->changes, source->origin);

	if (!change || change->has_same_files)
		return true;

	struct listed_file *file = changes_file(change, source->name);

	if (!file || file->stamp != source->stamp)
		return false;
	file->is_indexed = true;
	widen(&change->now, source->number, source->number);
	return true;
}

static bool note_if_stale(const struct index_source *source, void *context)
{
	struct index_update *update = context;

	if (!confirm(source, update))
		array_push(&update->stale, {source->number});
	return false;
}

/* Compares the changed origins' files with the sources that the index has from them. */
static bool find_stale(struct index_update *update)
{
	const struct catalog *catalog = update->catalog;
	AUTO_FREE bool *is_touched = alloc_zeroed(catalog->segments.count, sizeof(*is_touched));

	array_each (change, &update->changes->origins) {
		const struct index_origin *known = catalog_origin(catalog, change->now.path);

		if (known && change->has_same_files)
			widen(&change->now, known->low, known->high);
		if (!known || change->has_same_files || known->low > known->high)
			continue;
		for (size_t i = catalog_segment_of(catalog, known->low),
			    last = catalog_segment_of(catalog, known->high);
		     i <= last; i++)
			is_touched[i] = true;
	}
	for (size_t i = 0; i < catalog->segments.count; i++)
		if (is_touched[i] &&
		    !segment_read_sources(&catalog->segments.items[i], update->index, note_if_stale,
					  update, NULL))
			return fail(update, UPDATE_FOUND_DAMAGE);
	return true;
}

/* Sources with one number stay together, and no piece is left much smaller than wanted. */
static size_t end_of_piece(const source_list *sources, size_t first)
{
	size_t end = first + SEGMENT_SOURCES_WANTED;

	if (end + SEGMENT_SOURCES_WANTED / 2 > sources->count)
		return sources->count;
	while (end < sources->count && sources->items[end].number == sources->items[end - 1].number)
		end++;
	return end;
}

static struct index_segment *insert_segment(struct catalog *catalog, size_t index, int64_t low)
{
	array_push(&catalog->segments, {0});

	struct index_segment *segment = &catalog->segments.items[index];

	memmove(segment + 1, segment, (catalog->segments.count - 1 - index) * sizeof(*segment));
	*segment = (struct index_segment){.low = low};
	return segment;
}

/* `sources` has those to add, and gets the others too. */
static bool rewrite(struct index_update *update, size_t index, source_list *sources)
{
	struct index_segment *segment = &update->catalog->segments.items[index];

	if (!segment_read_sources(segment, update->index, confirm, update, sources))
		return fail(update, UPDATE_FOUND_DAMAGE);
	sources_sort(sources);
	catalog_retire(segment, update->index);
	for (size_t first = 0;;) {
		size_t end = end_of_piece(sources, first);

		if (!segment_write(segment, update->index, end ? sources->items + first : NULL,
				   end - first))
			return fail(update, UPDATE_CANNOT_WRITE);
		if (end == sources->count)
			return true;
		first = end;
		segment = insert_segment(update->catalog, ++index, sources->items[first].number);
	}
}

/* Takes over the sources. */
static bool add_sources(struct index_update *update, source_list *sources)
{
	bool is_sound = true;

	sources_sort(sources);
	for (size_t next = 0; next < sources->count;) {
		size_t index = catalog_segment_of(update->catalog, sources->items[next].number);
		CLEANUP(sources_free) source_list added = {0};

		for (; next < sources->count &&
		       catalog_segment_of(update->catalog, sources->items[next].number) == index;
		     next++) {
			const struct index_source *source =
				array_push(&added, sources->items[next]);

			widen(&changes_origin(update->changes, source->origin)->now, source->number,
			      source->number);
		}
		is_sound = is_sound && rewrite(update, index, &added);
	}
	array_free(sources);
	return is_sound;
}

/* A segment that this update has written has lost its stale sources already. */
static bool drop_stale(struct index_update *update)
{
	array_each (number, &update->stale) {
		size_t index = catalog_segment_of(update->catalog, *number);
		CLEANUP(sources_free) source_list sources = {0};

		if (!update->catalog->segments.items[index].is_new &&
		    !rewrite(update, index, &sources))
			return false;
	}
	return true;
}

/* Until the update is complete, its origins cover both their old and their new sources. */
static void apply_changes(struct index_update *update, bool is_complete)
{
	struct catalog *catalog = update->catalog;
	origin_list added = {0};
	size_t kept = 0;

	array_each (change, &update->changes->origins) {
		struct index_origin *known = catalog_origin(catalog, change->now.path),
				    now = change->now;

		if (!is_complete && known)
			widen(&now, known->low, known->high);
		if (!is_complete)
			now.stamp = now.listing = 0;
		now.path = known ? known->path : alloc_string(now.path);
		*(known ?: array_push(&added, {0})) = now;
	}
	array_each (origin, &catalog->origins) {
		const struct origin_change *change = changes_origin(update->changes, origin->path);

		if (is_complete && change && change->is_gone)
			free(origin->path);
		else
			catalog->origins.items[kept++] = *origin;
	}
	catalog->origins.count = kept;
	array_each (origin, &added)
		array_push(&catalog->origins, *origin);
	array_free(&added);
	catalog_sort_origins(catalog);
}

static bool publish(struct index_update *update, bool is_complete)
{
	apply_changes(update, is_complete);
	return catalog_publish(update->catalog, update->index) || fail(update, UPDATE_CANNOT_WRITE);
}

static bool add_files(struct index_update *update, const struct open_store *store,
		      const unread_file_list *files)
{
	double saved_s = clock_now_s();

	for (size_t first = 0, count; first < files->count; first += count) {
		source_list sources = {0};

		/* A file of records has thousands of sources. */
		count = files->items[first].number < 0 ? 1
						       : MIN(FILES_AT_ONCE, files->count - first);
		if (files->count > FILES_AT_ONCE && count > 1)
			log_progress("indexing: %s of %s files", COUNT_TEXT(first),
				     COUNT_TEXT(files->count));
		reading_add_sources(store, files->items + first, count, &sources);
		if (!add_sources(update, &sources))
			return false;
		if (clock_now_s() - saved_s < CHECKPOINT_S)
			continue;
		if (!publish(update, false))
			return false;
		saved_s = clock_now_s();
	}
	return true;
}

enum update_outcome index_update(struct catalog *catalog, int index, const struct open_store *store,
				 struct store_changes *changes)
{
	CLEANUP(update_free) struct index_update update = {catalog, index, .changes = changes};

	if (!changes->origins.count || !find_stale(&update))
		return update.outcome;

	unread_file_list files = reading_list_unread(changes);

	if (!add_files(&update, store, &files) || !drop_stale(&update) || !publish(&update, true)) {
		array_each (segment, &catalog->segments)
			if (segment->is_new)
				catalog_retire(segment, index);
	}
	array_free(&files);
	return update.outcome;
}
