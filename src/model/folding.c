/* Temporary tables replace the tables that refer to paths, and then the usual reader runs. */
#include "model/folding.h"

#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "model/call_tree_reader.h"
#include "model/figures_sql.h"
#include "model/reader.h"

#define HEAVY_BYTES (1 << 20)
#define HEAVY_NS (20 * MILLISECOND_NS)
#define HEAVY_CALLS 1000
/* Set in the new id of a name that keeps its own row. */
#define KEPT 0x80000000U

struct folded_row {
	uint32_t parent, id;
};

struct folding {
	struct reader reader; /* first, since the readers of rows get its address */
	int64_t count, last_id, heavy_left;
	uint32_t *new_ids;
	struct map folded_rows;
	uint64_t folded;
};

static struct folding *folding_of(struct reader *reader)
{
	return (struct folding *)reader;
}

static uint32_t *entry_at(struct reader *reader, int column, int64_t lowest)
{
	struct folding *folding = folding_of(reader);

	return &folding->new_ids[reader_integer(reader, column, lowest, folding->count)];
}

static void read_count(struct reader *reader)
{
	folding_of(reader)->count = reader_integer(reader, 0, 0, INT32_MAX);
}

static void keep_if_heavy(struct reader *reader)
{
	struct usage usage;
	uint32_t *entry = entry_at(reader, 0, 1);

	reader_usage(reader, 1, &usage);
	if (usage_calls_from(&usage, OPERATION_READ) < HEAVY_CALLS &&
	    usage_ns_from(&usage, OPERATION_READ) + usage.fault_ns < HEAVY_NS &&
	    usage.moved[OPERATION_READ].with[PATTERN_ANY].bytes +
			    usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes <
		    HEAVY_BYTES)
		return;
	folding_of(reader)->heavy_left -= !*entry;
	reader->is_stopped = folding_of(reader)->heavy_left <= 0;
	*entry = KEPT;
}

static void keep(struct reader *reader)
{
	*entry_at(reader, 0, 1) = KEPT;
}

static void keep_parent(struct reader *reader)
{
	*entry_at(reader, 1, 0) |= *entry_at(reader, 0, 1);
}

static void give_id(struct reader *reader)
{
	struct folding *folding = folding_of(reader);
	uint32_t *entry = entry_at(reader, 0, 1), *above = entry_at(reader, 1, 0);

	if (*entry || above == folding->new_ids) {
		*entry = KEPT | ++folding->last_id;
		return;
	}
	folding->folded++;
	*entry = *above;
	if (!(*above & KEPT))
		return;

	struct folded_row *row = map_obtain(&folding->folded_rows, &(uint32_t){*above & ~KEPT});

	*entry = row->id = row->id ?: ++folding->last_id;
}

static uint32_t entry_of(sqlite3_context *context, sqlite3_value *id)
{
	const struct folding *folding = sqlite3_user_data(context);
	int64_t old = sqlite3_value_int64(id);

	return old > 0 && old <= folding->count ? folding->new_ids[old] : 0;
}

static void new_id(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	sqlite3_result_int64(context, entry_of(context, *values) & ~KEPT);
}

static void is_kept(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	sqlite3_result_int(context, !!(entry_of(context, *values) & KEPT));
}

static const char copies[] =

	"CREATE TEMP TABLE paths (id INTEGER PRIMARY KEY, parent, name, identity, renamed_from,"
	" opened, directory, deleted);"
	"INSERT INTO temp.paths SELECT new_id(id), new_id(parent), name, identity,"
	" new_id(renamed_from), opened, directory, deleted FROM main.paths WHERE is_kept(id);"
	"CREATE TEMP TABLE mounts AS SELECT new_id(path) AS path, type, device, root, host_path"
	" FROM main.mounts;"
	"CREATE TEMP TABLE uses (path, process, error, figures, PRIMARY KEY (path, process, error))"
	" WITHOUT ROWID;"
	"INSERT INTO temp.uses SELECT new_id(path), process, error, figures FROM main.uses"
	" WHERE true" OR_ADD_FIGURES;

static const char copy_of_samples[] =
	"CREATE TEMP TABLE stack_samples AS SELECT * FROM main.stack_samples;"
	"UPDATE temp.stack_samples SET path = new_id(path) WHERE path";

static bool copy_tables(struct folding *folding, struct error *error)
{
	sqlite3 *database = folding->reader.database;
	sqlite3_stmt *insertion = NULL;

	figures_sql_register(database);
	sqlite3_create_function(database, "new_id", 1, SQLITE_UTF8, folding, new_id, NULL, NULL);
	sqlite3_create_function(database, "is_kept", 1, SQLITE_UTF8, folding, is_kept, NULL, NULL);
	if (sqlite3_exec(database, copies, NULL, NULL, NULL) ||
	    (folding->reader.version >= FIRST_VERSION_WITH_CALL_TREE &&
	     sqlite3_exec(database, copy_of_samples, NULL, NULL, NULL)) ||
	    sqlite3_prepare_v2(database, "INSERT INTO temp.paths VALUES (?, ?, '', 0, 0, 0, 0, 0)",
			       -1, &insertion, NULL))
		return error_set(error, "cannot read '%s': %s", folding->reader.path,
				 sqlite3_errmsg(database));
	map_for_each (struct folded_row, row, &folding->folded_rows) {
		sqlite3_bind_int64(insertion, 1, row->id);
		sqlite3_bind_int64(insertion, 2, row->parent);
		sqlite3_step(insertion);
		sqlite3_reset(insertion);
	}
	sqlite3_finalize(insertion);
	return true;
}

static bool fold(struct folding *folding, int64_t max_names, struct error *error)
{
	static const struct reader_table steps[] = {
		{"uses", "SELECT path, figures FROM uses WHERE path > ?", keep_if_heavy},
		{"mounts", "SELECT path FROM mounts", keep},
		{"paths", "SELECT id, parent FROM paths WHERE id > ? ORDER BY id DESC",
		 keep_parent},
		{"paths", "SELECT id, parent FROM paths ORDER BY id", give_id},
	};
	int64_t first = max_names - (folding->heavy_left = max_names / 4);

	folding->new_ids = alloc_zeroed(folding->count + 1, sizeof(*folding->new_ids));
	for (int64_t id = 1; id <= first; id++)
		folding->new_ids[id] = KEPT;
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		if (!reader_each(&folding->reader, &steps[i], first, error))
			return false;
		folding->reader.is_stopped = false;
	}
	return copy_tables(folding, error);
}

static void free_folding(struct folding *folding)
{
	reader_close(&folding->reader);
	map_clear(&folding->folded_rows);
	free(folding->new_ids);
}

struct profile *folding_read(const char *path, size_t max_names, struct error *error)
{
	static const struct reader_table count = {"paths", "SELECT max(id) FROM paths", read_count};
	CLEANUP(free_folding)
	struct folding folding = {.folded_rows = MAP_OF(struct folded_row, parent)};

	if (!reader_open(&folding.reader, path, error) ||
	    !reader_each(&folding.reader, &count, 0, error) ||
	    ((size_t)folding.count > max_names && !fold(&folding, max_names, error)))
		return NULL;
	free(TAKE(folding.new_ids));

	struct profile *profile = reader_profile(&folding.reader, READ_ALL, error);

	if (!profile || !folding.folded)
		return profile;
	array_each (fact, &profile->facts)
		fact->number += strcmp(fact->name, "folded_names") ? 0 : folding.folded;
	array_push(&profile->facts, {alloc_string("read_folded"), true, {0}});
	return profile;
}
