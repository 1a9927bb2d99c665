#include "store/jobs/index/catalog.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text_index.h"
#include "store/jobs/index/sealed.h"

#define CATALOG "catalog.sqlite"
/* A file that no catalog names may belong to an update that is still running. */
#define UNNAMED_LIFE_S (2L * HOUR_S)
#define RETIRED_LIFE_S 120

const char *catalog_segment_name(char name[SEGMENT_NAME_BYTES], uint64_t id, enum segment_part part)
{
	static const char *const parts[] = {"jobs", "details", "sources"};

	snprintf(name, SEGMENT_NAME_BYTES, "%016" PRIx64 ".%s.sqlite", id, parts[part]);
	return name;
}

uint64_t catalog_new_id(void)
{
	uint64_t id;

	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = hash_number(clock_read_ns(CLOCK_REALTIME), getpid());
	return id | 1;
}

static void read_origins(struct catalog *catalog, struct sealed_file *file)
{
	sqlite3_stmt *row = sealed_prepare(file, "SELECT * FROM origins");

	while (sealed_step(file))
		array_push(&catalog->origins,
			   {alloc_string(sealed_text(file, 0)), sqlite3_column_int64(row, 1),
			    sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
			    sqlite3_column_int(row, 4), sqlite3_column_int64(row, 5),
			    sqlite3_column_int64(row, 6)});
}

static void read_segments(struct catalog *catalog, struct sealed_file *file)
{
	sqlite3_stmt *row = sealed_prepare(file, "SELECT * FROM segments");

	while (sealed_step(file)) {
		struct index_segment *segment =
			array_push(&catalog->segments,
				   {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
				    .unreadable_files = sqlite3_column_int64(row, 5),
				    .has_profiles = sqlite3_column_int(row, 6),
				    .has_joined_job = sqlite3_column_int(row, 7)});

		snprintf(segment->first_start, UNITS_TEXT_BYTES, "%s", sealed_text(file, 2));
		snprintf(segment->last_start, UNITS_TEXT_BYTES, "%s", sealed_text(file, 3));
		snprintf(segment->first_batch_start, UNITS_TEXT_BYTES, "%s", sealed_text(file, 4));
	}
}

void catalog_read(struct catalog *catalog, int folder)
{
	CLEANUP(sealed_close) struct sealed_file file = {0};

	*catalog = (struct catalog){0};
	if (folder >= 0 && sealed_open(&file, folder, CATALOG)) {
		read_origins(catalog, &file);
		read_segments(catalog, &file);
	}
	if (file.has_failed || !catalog->segments.count) {
		catalog_free(catalog);
		array_push(&catalog->segments, {0});
	}
}

static void write_origins(const struct catalog *catalog, struct sealed_file *file)
{
	sealed_execute(file, "CREATE TABLE origins (path TEXT, stamp, listing, salt,"
			     " has_subfolders, low, high)");

	sqlite3_stmt *row = sealed_prepare(file, "INSERT INTO origins VALUES (?,?,?,?,?,?,?)");

	array_each (origin, &catalog->origins) {
		sqlite3_bind_text(row, 1, origin->path, -1, NULL);
		sqlite3_bind_int64(row, 2, (int64_t)origin->stamp);
		sqlite3_bind_int64(row, 3, (int64_t)origin->listing);
		sqlite3_bind_int64(row, 4, (int64_t)origin->salt);
		sqlite3_bind_int(row, 5, origin->has_subfolders);
		sqlite3_bind_int64(row, 6, origin->low);
		sqlite3_bind_int64(row, 7, origin->high);
		sealed_step(file);
	}
}

static void write_segments(const struct catalog *catalog, struct sealed_file *file)
{
	sealed_execute(file, "CREATE TABLE segments (low, id, first_start, last_start,"
			     " first_batch_start, unreadable_files, has_profiles, has_joined_job)");

	sqlite3_stmt *row = sealed_prepare(file, "INSERT INTO segments VALUES (?,?,?,?,?,?,?,?)");

	array_each (segment, &catalog->segments) {
		sqlite3_bind_int64(row, 1, segment->low);
		sqlite3_bind_int64(row, 2, (int64_t)segment->id);
		sqlite3_bind_text(row, 3, segment->first_start, -1, NULL);
		sqlite3_bind_text(row, 4, segment->last_start, -1, NULL);
		sqlite3_bind_text(row, 5, segment->first_batch_start, -1, NULL);
		sqlite3_bind_int64(row, 6, segment->unreadable_files);
		sqlite3_bind_int(row, 7, segment->has_profiles);
		sqlite3_bind_int(row, 8, segment->has_joined_job);
		sealed_step(file);
	}
}

static void remove_unnamed(const struct catalog *catalog, int folder)
{
	AUTO_TEXT_INDEX struct text_index named = {0};
	struct dirent **entries = NULL;
	int count = scandirat(folder, ".", &entries, NULL, NULL);

	text_index_add(&named, CATALOG);
	array_each (segment, &catalog->segments)
		for (int part = 0; part < SEGMENT_PART_COUNT; part++)
			text_index_add(&named, SEGMENT_NAME(segment->id, part));
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		struct stat status;

		if (*name != '.' && !text_index_has(&named, name) &&
		    !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
		    status.st_mtime < time(NULL) - UNNAMED_LIFE_S)
			unlinkat(folder, name, 0);
		free(entries[i]);
	}
	free(entries);
}

bool catalog_publish(struct catalog *catalog, int folder)
{
	CLEANUP(sealed_close) struct sealed_file file = {0};
	AUTO_FREE char *draft = alloc_printf("%016" PRIx64 ".draft", catalog_new_id());

	if (sealed_create(&file, folder, draft)) {
		write_origins(catalog, &file);
		write_segments(catalog, &file);
	}
	if (!sealed_finish(&file, CATALOG) || renameat(folder, draft, folder, CATALOG)) {
		unlinkat(folder, draft, 0);
		return false;
	}
	array_each (segment, &catalog->segments)
		segment->is_new = false;
	remove_unnamed(catalog, folder);
	return true;
}

void catalog_retire(const struct index_segment *segment, int folder)
{
	struct timespec aged = {time(NULL) - UNNAMED_LIFE_S + RETIRED_LIFE_S, 0};

	for (int part = 0; segment->id && part < SEGMENT_PART_COUNT; part++) {
		const char *name = SEGMENT_NAME(segment->id, part);

		if (segment->is_new)
			unlinkat(folder, name, 0);
		else
			utimensat(folder, name, (struct timespec[]){aged, aged},
				  AT_SYMLINK_NOFOLLOW);
	}
}

void catalog_free(struct catalog *catalog)
{
	array_each (origin, &catalog->origins)
		free(origin->path);
	array_free(&catalog->origins);
	array_free(&catalog->segments);
}

static int compare_origins(const void *first, const void *second)
{
	return strcmp(((const struct index_origin *)first)->path,
		      ((const struct index_origin *)second)->path);
}

struct index_origin *catalog_origin(const struct catalog *catalog, const char *path)
{
	return catalog->origins.count ? bsearch(&(struct index_origin){.path = (char *)path},
						catalog->origins.items, catalog->origins.count,
						sizeof(struct index_origin), compare_origins)
				      : NULL;
}

void catalog_sort_origins(struct catalog *catalog)
{
	array_sort(&catalog->origins, compare_origins);
}

size_t catalog_segment_of(const struct catalog *catalog, int64_t number)
{
	size_t low = 0, high = catalog->segments.count;

	while (low + 1 < high) {
		size_t middle = (low + high) / 2;

		*(catalog->segments.items[middle].low <= number ? &low : &high) = middle;
	}
	return low;
}

/* A file may have given sources to other segments too, so the salt makes those stale. */
void catalog_forget(struct catalog *catalog, size_t index)
{
	struct index_segment *segment = &catalog->segments.items[index];
	int64_t end = index + 1 < catalog->segments.count ? segment[1].low : INT64_MAX;

	*segment = (struct index_segment){.low = segment->low};
	array_each (origin, &catalog->origins) {
		if (origin->low < end && origin->high >= segment->low) {
			origin->stamp = origin->listing = 0;
			origin->salt++;
		}
	}
}
