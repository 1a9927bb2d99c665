#include "model/profile_writer.h"

#include <errno.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "model/checksum.h"
#include "model/figures_sql.h"
#include "model/names.h"
#include "model/reader.h"

#define MERGED_ROWS 8192
#define SMALL_PROFILE_BYTES (256 << 10)

/* Only these tables are created before the job starts, so that it does not wait for the others. */
static const char first_tables[] =
	"CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
	"CREATE TABLE absences (source TEXT PRIMARY KEY, reason TEXT) WITHOUT ROWID;";
static const char put_fact[] = "REPLACE INTO facts VALUES (?, ?)";
static const char put_absence[] = "REPLACE INTO absences VALUES (?, ?)";

/* Times are keyed by bin first, so that a commit changes few pages. */
static const char other_tables[] =
	"CREATE TABLE names (kind TEXT, number INTEGER, name TEXT, PRIMARY KEY (kind, number))"
	" WITHOUT ROWID;"
	"CREATE TABLE readings (source TEXT, device TEXT, metric TEXT, value REAL,"
	" PRIMARY KEY (source, device, metric)) WITHOUT ROWID;"
	"CREATE TABLE containers (id INTEGER PRIMARY KEY, runtime TEXT, image TEXT, engine_id TEXT,"
	" asked_ns INTEGER);"
	"CREATE TABLE processes (id INTEGER PRIMARY KEY, parent INTEGER, pid INTEGER,"
	" origin INTEGER, start_ns INTEGER, end_ns INTEGER, program TEXT, arguments BLOB,"
	" environment BLOB, container INTEGER, runtime TEXT, instruction_sets BLOB,"
	" resident_bytes INTEGER);"
	"CREATE TABLE deaths (process INTEGER PRIMARY KEY, signal INTEGER, out_of_memory INTEGER,"
	" limit_bytes INTEGER);"
	"CREATE TABLE failures (process INTEGER PRIMARY KEY, exit_code INTEGER);"
	"CREATE TABLE fork_groups (process INTEGER PRIMARY KEY, least_bytes INTEGER,"
	" most_bytes INTEGER);"
	"CREATE TABLE threads (id INTEGER PRIMARY KEY, process INTEGER, tid INTEGER,"
	" start_ns INTEGER, end_ns INTEGER, allowed_cpus INTEGER, name TEXT);"
	"CREATE TABLE counters (thread INTEGER, counter INTEGER, value INTEGER,"
	" PRIMARY KEY (thread, counter)) WITHOUT ROWID;"
	"CREATE TABLE objects (id INTEGER PRIMARY KEY, path TEXT, hides_mpi INTEGER, build_id "
	"TEXT);"
	"CREATE TABLE frames (stack INTEGER, depth INTEGER, object INTEGER, symbol TEXT,"
	" PRIMARY KEY (stack, depth)) WITHOUT ROWID;"
	"CREATE TABLE times (thread INTEGER, bin INTEGER, state INTEGER, call INTEGER,"
	" stack INTEGER, work INTEGER, ns INTEGER, samples INTEGER,"
	" PRIMARY KEY (bin, thread, state, call, stack, work)) WITHOUT ROWID;"
	"CREATE TABLE wakers (thread INTEGER, waker INTEGER, wake INTEGER, ns INTEGER, count "
	"INTEGER,"
	" PRIMARY KEY (thread, waker, wake)) WITHOUT ROWID;"
	"CREATE TABLE long_waits (thread INTEGER PRIMARY KEY, awaited INTEGER, from_ns INTEGER,"
	" to_ns INTEGER, lock INTEGER, holder INTEGER);"
	"CREATE TABLE series (series INTEGER, bin INTEGER, value REAL, PRIMARY KEY (series, bin))"
	" WITHOUT ROWID;"
	"CREATE TABLE touches (lot INTEGER, thread INTEGER, time_ns INTEGER,"
	" stack INTEGER, near INTEGER, page_0 INTEGER, page_1 INTEGER, page_2 INTEGER,"
	" page_3 INTEGER, location INTEGER, store INTEGER, store_kind INTEGER, stride INTEGER,"
	" used_bytes INTEGER, steps_left INTEGER, store_file INTEGER);"
	"CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB);"
	"CREATE TABLE functions (id INTEGER PRIMARY KEY, language INTEGER, name TEXT,"
	" source INTEGER, line INTEGER);"
	"CREATE TABLE locations (id INTEGER PRIMARY KEY, object INTEGER, offset INTEGER);"
	"CREATE TABLE lines (location INTEGER, depth INTEGER, function INTEGER, source INTEGER,"
	" line INTEGER, PRIMARY KEY (location, depth)) WITHOUT ROWID;"
	"CREATE TABLE nodes (id INTEGER PRIMARY KEY, parent INTEGER, location INTEGER);"
	"CREATE TABLE stack_samples (id INTEGER PRIMARY KEY, thread INTEGER, state INTEGER,"
	" call INTEGER, stack INTEGER, work INTEGER, node INTEGER, path INTEGER, time_ns INTEGER,"
	" span_ns INTEGER, ns INTEGER, operation INTEGER, failed INTEGER, large INTEGER);"
	"CREATE TABLE positions (thread INTEGER PRIMARY KEY, node INTEGER, state INTEGER,"
	" call INTEGER, since_ns INTEGER);"
	"CREATE TABLE paths (id INTEGER PRIMARY KEY, parent INTEGER, name BLOB, identity INTEGER,"
	" renamed_from INTEGER, opened INTEGER, directory INTEGER, deleted INTEGER);"
	"CREATE TABLE mounts (path INTEGER PRIMARY KEY, type TEXT, device INTEGER, root BLOB,"
	" host_path BLOB);"
	"CREATE TABLE uses (path INTEGER, process INTEGER, error INTEGER, figures BLOB,"
	" PRIMARY KEY (path, process, error)) WITHOUT ROWID;"
	"CREATE TABLE openings (process INTEGER, id INTEGER, path INTEGER, tid INTEGER, figures "
	"BLOB,"
	" PRIMARY KEY (process, id)) WITHOUT ROWID;"
	"CREATE TABLE links (process INTEGER, transport INTEGER, own TEXT, other TEXT,"
	" start_ns INTEGER, sent_bytes INTEGER, received_bytes INTEGER, first_sent_ns INTEGER,"
	" first_received_ns INTEGER, PRIMARY KEY (process, transport, own, other)) WITHOUT ROWID;"
	"CREATE TABLE parts (id INTEGER PRIMARY KEY, node_name TEXT, step TEXT, node INTEGER,"
	" kernel INTEGER, first_process INTEGER, first_path INTEGER, clock_lead_ns INTEGER,"
	" node_peak_bytes REAL, has_touches INTEGER);"
	"CREATE TABLE calls (process INTEGER, packed BLOB);"
	"CREATE INDEX calls_by_process ON calls (process);";

/*
 * No WAL, which network file systems lack. No syncs, which would hold up the job's own I/O: the
 * journal guards against the recorder's death, not the node's. Spilling locks readers out until the
 * next commit, so it begins only at 8 MB, and a recorder commits long before.
 */
static const char settings[] =
	"PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_spill = 2000;";

struct prepared {
	const char *sql;
	sqlite3_stmt *statement;
};

struct profile_writer {
	sqlite3 *database;
	char *path, *name;
	const struct user *owner;
	ARRAY(struct prepared) statements;
	byte_list packed;
	size_t cache_kibibytes;
	bool lacks_tables, in_transaction, failed;
	struct error failure;
};

static void check(struct profile_writer *writer, int status)
{
	if (status == SQLITE_OK || status == SQLITE_DONE || writer->failed)
		return;

	int number = sqlite3_system_errno(writer->database) ?: errno;

	writer->failed = true;
	if (sqlite3_extended_errcode(writer->database) == SQLITE_READONLY_DBMOVED) {
		error_set(&writer->failure,
			  "the profile '%s' was removed or renamed while it was written",
			  writer->name);
		error_remedy(&writer->failure,
			     "Set WHORL_SPOOL to a folder that the job leaves alone.");
		return;
	}
	error_set(&writer->failure, "cannot write the profile '%s': %s", writer->name,
		  status == SQLITE_IOERR && number ? strerror(number) : sqlite3_errstr(status));
	error_remedy(&writer->failure, "%s",
		     status == SQLITE_IOERR && number == EFBIG
			     ? "Raise `ulimit -f`."
			     : "Free some space there, or set WHORL_SPOOL to another folder.");
}

static void execute(struct profile_writer *writer, const char *sql)
{
	if (!writer->failed)
		check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

/* The first change opens the journal, a new file, so it is made as the owner. */
static void begin(struct profile_writer *writer)
{
	if (writer->in_transaction)
		return;

	AUTO_FREE char *sql = alloc_printf(
		"BEGIN IMMEDIATE; PRAGMA application_id = %d; PRAGMA user_version = %d",
		PROFILE_APPLICATION_ID, PROFILE_FORMAT_VERSION);

	user_enter(writer->owner);
	execute(writer, sql);
	user_leave(writer->owner);
	writer->in_transaction = true;
}

static sqlite3_stmt *prepare(struct profile_writer *writer, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	array_each (prepared, &writer->statements)
		if (prepared->sql == sql)
			return prepared->statement;
	check(writer, sqlite3_prepare_v2(writer->database, sql, -1, &statement, NULL));
	array_push(&writer->statements, {sql, statement});
	return statement;
}

int64_t profile_put_row(struct profile_writer *writer, const char *sql, const char *types, ...)
{
	if (sql != put_fact && sql != put_absence)
		profile_add_tables(writer);
	begin(writer);

	sqlite3_stmt *statement = writer->failed ? NULL : prepare(writer, sql);
	const struct words *words;
	const byte_list *bytes;
	const char *text;
	va_list values;

	if (!statement)
		return 0;
	va_start(values, types);
	for (int column = 1; *types; column++, types++) {
		if (*types == 'i') {
			sqlite3_bind_int64(statement, column, va_arg(values, int64_t));
		} else if (*types == 'n') {
			sqlite3_bind_int(statement, column, va_arg(values, int));
		} else if (*types == 'd') {
			sqlite3_bind_double(statement, column, va_arg(values, double));
		} else if (*types == 't') {
			sqlite3_bind_text(statement, column, va_arg(values, char *), -1, NULL);
		} else if (*types == 's') {
			text = va_arg(values, char *);
			sqlite3_bind_blob64(statement, column, text, text ? strlen(text) : 0, NULL);
		} else if (*types == 'b') {
			bytes = va_arg(values, const byte_list *);
			sqlite3_bind_blob64(statement, column, bytes->items, bytes->count, NULL);
		} else {
			words = va_arg(values, const struct words *);
			sqlite3_bind_blob64(statement, column, words->bytes, words->size, NULL);
		}
	}
	va_end(values);

	int status = sqlite3_step(statement);
	int64_t result = status == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;

	check(writer, status == SQLITE_ROW ? SQLITE_OK : status);
	sqlite3_reset(statement);
	return result;
}

void profile_add_tables(struct profile_writer *writer)
{
	if (!writer->lacks_tables)
		return;
	writer->lacks_tables = false;
	begin(writer);
	execute(writer, other_tables);
	for (int kind = 0; kind < NAME_KIND_COUNT; kind++)
		for (int number = 0; names_get(kind, number); number++)
			profile_put_row(writer, "INSERT INTO names VALUES (?, ?, ?)", "tnt",
					names_of_kind(kind), number, names_get(kind, number));
}

static void connect_database(struct profile_writer *writer)
{
	/* Without a directory part, SQLite would take "file:" or ":memory:" for its own. */
	AUTO_FREE char *path = alloc_printf("%s%s", *writer->path == '/' ? "" : "./", writer->path);

	user_enter(writer->owner);
	check(writer, sqlite3_open_v2(path, &writer->database,
				      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	execute(writer, settings);
	figures_sql_register(writer->database);
	user_leave(writer->owner);
}

static void disconnect_database(struct profile_writer *writer)
{
	array_each (prepared, &writer->statements)
		sqlite3_finalize(prepared->statement);
	array_free(&writer->statements);
	user_enter(writer->owner);
	sqlite3_close(TAKE(writer->database));
	user_leave(writer->owner);
}

static bool succeeded(const struct profile_writer *writer, struct error *error)
{
	if (writer->failed)
		*error = writer->failure;
	return !writer->failed;
}

static struct profile_writer *open_writer(const char *path, const char *name,
					  const struct user *owner)
{
	struct profile_writer *writer = alloc_zeroed(1, sizeof(*writer));

	writer->path = alloc_string(path);
	writer->name = alloc_string(name);
	writer->owner = owner;
	connect_database(writer);
	return writer;
}

struct profile_writer *profile_create(const char *path, const char *name, const struct user *owner,
				      struct error *error)
{
	struct profile_writer *writer = open_writer(path, name, owner);
	struct statvfs disk;

	if (!statvfs(path, &disk) && disk.f_blocks &&
	    disk.f_bfree * disk.f_frsize < EMPTY_PROFILE_BYTES)
		check(writer, SQLITE_FULL);
	begin(writer);
	execute(writer, first_tables);
	if (profile_commit(writer, 0, error)) {
		writer->lacks_tables = true;
		return writer;
	}
	profile_close(writer);
	return NULL;
}

struct profile_writer *profile_reopen(const char *path, const struct user *owner)
{
	return open_writer(path, path, owner);
}

bool profile_commit(struct profile_writer *writer, int timeout_ms, struct error *error)
{
	profile_add_tables(writer);
	if (!writer->in_transaction || writer->failed)
		return succeeded(writer, error);
	sqlite3_busy_timeout(writer->database, timeout_ms);
	user_enter(writer->owner);

	int status = sqlite3_exec(writer->database, "COMMIT", NULL, NULL, NULL);

	user_leave(writer->owner);
	if (status == SQLITE_BUSY)
		return true;
	check(writer, status);
	writer->in_transaction = false;
	return succeeded(writer, error);
}

/*
 * Each table takes at least one page, which is most of a small profile. Small pages would slow a
 * large one down. If this fails, the profile stays as it is.
 */
static void compact_if_small(struct profile_writer *writer)
{
	sqlite3_file *file = NULL;
	sqlite3_int64 bytes;

	sqlite3_file_control(writer->database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
	if (!file || file->pMethods->xFileSize(file, &bytes) || bytes > SMALL_PROFILE_BYTES)
		return;
	user_enter(writer->owner);
	sqlite3_exec(writer->database, "PRAGMA page_size = 512; VACUUM", NULL, NULL, NULL);
	user_leave(writer->owner);
}

/* If a reader blocks either commit, the profile has no checksum, which is valid. */
void profile_finalize(struct profile_writer *writer)
{
	struct error ignored;

	begin(writer);
	execute(writer, CHECKSUM_TABLE);
	if (!profile_commit(writer, 0, &ignored) || writer->in_transaction)
		return;
	compact_if_small(writer);
	begin(writer);

	struct checksum sum = checksum_compute(writer->database);

	profile_put_row(writer, "REPLACE INTO checksum (rowid, crc32, commits) VALUES (1, ?, ?)",
			"ii", (int64_t)sum.crc32, (int64_t)sum.commits + 1);
	profile_commit(writer, 0, &ignored);
}

struct profile *profile_read_back(struct profile_writer *writer, struct error *error)
{
	begin(writer);
	return succeeded(writer, error) ? reader_own_profile(writer->database, writer->path, error)
					: NULL;
}

void profile_limit_cache(struct profile_writer *writer, size_t bytes)
{
	size_t kibibytes = bytes >> 18 << 8;

	if (kibibytes == writer->cache_kibibytes)
		return;

	AUTO_FREE char *sql = alloc_printf("PRAGMA cache_size = -%zu", kibibytes);

	/* Another program may have the file locked, and the next call will do. */
	if (!sqlite3_exec(writer->database, sql, NULL, NULL, NULL))
		writer->cache_kibibytes = kibibytes;
}

size_t profile_cache_bytes(const struct profile_writer *writer)
{
	int bytes = 0;

	sqlite3_db_status(writer->database, SQLITE_DBSTATUS_CACHE_USED, &bytes, &(int){0}, 0);
	return bytes;
}

bool profile_is_saved(const struct profile_writer *writer)
{
	return writer->database && !writer->in_transaction && !writer->failed;
}

bool profile_replace(struct profile_writer *writer, const char *spare, struct error *error)
{
	sqlite3_int64 size;
	/* This has what is not yet committed too. */
	void *bytes = sqlite3_serialize(writer->database, "main", &size, 0);

	/* The journal goes with the connection, and must not outlive its file. */
	disconnect_database(writer);
	user_enter(writer->owner);

	FILE *copy = bytes ? fopen(spare, "r+e") : NULL;
	bool is_written = copy && fwrite(bytes, size, 1, copy) == 1;
	bool done = copy && !fclose(copy) && is_written && !rename(spare, writer->path);

	if (!done) {
		error_system(error,
			     "cannot finish the profile '%s', which another program holds locked",
			     writer->name);
		error_remedy(error,
			     "Open a profile in other programs only once the job has ended.");
	}
	user_leave(writer->owner);
	sqlite3_free(bytes);
	return done;
}

void profile_close(struct profile_writer *writer)
{
	if (!writer)
		return;
	disconnect_database(writer);
	array_free(&writer->packed);
	free(writer->path);
	free(writer->name);
	free(writer);
}

void profile_put_number(struct profile_writer *writer, const char *name, double value)
{
	profile_put_row(writer, put_fact, "td", name, value);
}

void profile_put_text(struct profile_writer *writer, const char *name, const char *text)
{
	profile_put_row(writer, put_fact, "tt", name, text);
}

/* A number would lose the last digits. */
void profile_put_start(struct profile_writer *writer, int64_t unix_ns)
{
	AUTO_FREE char *exactly = alloc_printf("%lld", (long long)unix_ns);

	profile_put_number(writer, "started_at", seconds(unix_ns));
	profile_put_text(writer, "started_ns", exactly);
}

void profile_put_words(struct profile_writer *writer, const char *name, const struct words *words)
{
	profile_put_row(writer, put_fact, "tw", name, words);
}

void profile_put_absence(struct profile_writer *writer, const char *source, const char *reason)
{
	profile_put_row(writer, put_absence, "tt", source, reason);
}

void profile_remove_absence(struct profile_writer *writer, const char *source)
{
	profile_put_row(writer, "DELETE FROM absences WHERE source = ?", "t", source);
}

void profile_put_reading(struct profile_writer *writer, const char *source, const char *device,
			 const char *metric, double value)
{
	profile_put_row(writer, "REPLACE INTO readings VALUES (?, ?, ?, ?)", "tttd", source, device,
			metric, value);
}

void profile_put_container(struct profile_writer *writer, const struct profile_container *row)
{
	profile_put_row(writer, "REPLACE INTO containers VALUES (?, ?, ?, ?, ?)", "ittti", row->id,
			row->runtime, row->image, row->engine_id, row->asked_ns);
}

static void put_death(struct profile_writer *writer, const struct profile_process *row)
{
	if (row->signal)
		profile_put_row(writer, "REPLACE INTO deaths VALUES (?, ?, ?, ?)", "inni", row->id,
				row->signal, row->is_oom_victim, row->oom_limit_bytes);
}

void profile_put_death(struct profile_writer *writer, const struct profile_process *row)
{
	put_death(writer, row);
	profile_put_row(writer, "UPDATE processes SET end_ns = ? WHERE id = ?", "ii", row->end_ns,
			row->id);
}

void profile_put_group_peak(struct profile_writer *writer, int64_t process,
			    struct profile_group_peak peak)
{
	if (peak.most_bytes)
		profile_put_row(writer, "REPLACE INTO fork_groups VALUES (?, ?, ?)", "iii", process,
				peak.least_bytes, peak.most_bytes);
}

void profile_put_process(struct profile_writer *writer, const struct profile_process *row)
{
	put_death(writer, row);
	if (row->exit_code)
		profile_put_row(writer, "REPLACE INTO failures VALUES (?, ?)", "in", row->id,
				row->exit_code);
	profile_put_group_peak(writer, row->id, row->group_peak);
	profile_put_row(writer,
			"REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			"iiiniitwwitwi", row->id, row->parent, row->pid, row->origin, row->start_ns,
			row->end_ns, row->program, &row->arguments, &row->environment,
			row->container, row->runtime, &row->instruction_sets, row->resident_bytes);
}

void profile_put_thread(struct profile_writer *writer, const struct profile_thread *row)
{
	profile_put_row(writer, "REPLACE INTO threads VALUES (?, ?, ?, ?, ?, ?, ?)", "iiiiiit",
			row->id, row->process, row->tid, row->start_ns, row->end_ns,
			row->allowed_cpus, row->name);
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		if (row->counters[counter])
			profile_put_row(writer, "REPLACE INTO counters VALUES (?, ?, ?)", "ini",
					row->id, counter, row->counters[counter]);
}

void profile_put_object(struct profile_writer *writer, const struct profile_object *row)
{
	profile_put_row(writer, "REPLACE INTO objects VALUES (?, ?, ?, ?)", "itnt", row->id,
			row->path, row->hides_mpi, row->build_id);
}

void profile_put_frame(struct profile_writer *writer, const struct profile_frame *row, int depth)
{
	profile_put_row(writer, "REPLACE INTO frames VALUES (?, ?, ?, ?)", "init", row->stack,
			depth, row->object, row->symbol);
}

void profile_put_series(struct profile_writer *writer, enum series series, int bin, double value)
{
	profile_put_row(writer, "REPLACE INTO series VALUES (?, ?, ?)", "nnd", series, bin, value);
}

void profile_put_address_sample(struct profile_writer *writer,
				const struct profile_address_sample *row)
{
	profile_put_row(
		writer,
		"INSERT INTO touches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		"iiiiniiiininnnni", row->random, row->thread, row->time_ns, row->stack, row->near,
		row->pages[0], row->pages[1], row->pages[2], row->pages[3], row->location,
		row->store.address, row->store.kind, row->stride.bytes, row->stride.used_bytes,
		row->stride.steps_left, row->store.file);
}

void profile_put_name(struct profile_writer *writer, int64_t id, const struct profile_name *row)
{
	profile_put_row(writer, "REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "insinnnn",
			id, row->parent, row->text, row->identity, row->renamed_from,
			row->was_opened, row->is_directory, row->is_deleted);
}

void profile_put_link(struct profile_writer *writer, const struct profile_link *row)
{
	profile_put_row(writer, "REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			"inttiiiii", row->process, row->transport, row->own, row->other,
			row->start_ns, row->sent_bytes, row->received_bytes, row->first_sent_ns,
			row->first_received_ns);
}

void profile_put_part(struct profile_writer *writer, int64_t id, const struct profile_part *row)
{
	profile_put_row(writer, "REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			"ittiiiiidn", id, row->node_name, row->step, row->node, row->kernel,
			row->first_process, row->first_name, row->clock_lead_ns,
			row->node_peak_bytes, row->has_address_samples);
}

void profile_put_mount(struct profile_writer *writer, const struct profile_mount *row)
{
	profile_put_row(writer, "REPLACE INTO mounts VALUES (?, ?, ?, ?, ?)", "itiss", row->name,
			row->type, row->device, row->root, row->host_path);
}

static const byte_list *pack(struct profile_writer *writer, const struct usage *usage)
{
	writer->packed.count = 0;
	usage_pack(usage, &writer->packed);
	return &writer->packed;
}

void profile_put_open_file(struct profile_writer *writer, const struct trace_open_file *row)
{
	profile_put_row(writer, "REPLACE INTO openings VALUES (?, ?, ?, ?, ?)", "iiiib",
			row->process, row->id, row->name, row->tid, pack(writer, &row->usage));
}

void profile_put_calls(struct profile_writer *writer, int64_t process, struct trace_chunk *chunk)
{
	if (chunk->bytes.count)
		profile_put_row(writer, "INSERT INTO calls VALUES (?, ?)", "ib", process,
				&chunk->bytes);
	trace_chunk_free(chunk);
}

void profile_add_use(struct profile_writer *writer, const struct profile_use *key,
		     const struct usage *usage)
{
	profile_put_row(writer, "INSERT INTO uses VALUES (?, ?, ?, ?)" OR_ADD_FIGURES, "nnnb",
			key->name, key->process, key->error, pack(writer, usage));
}

void profile_move_uses(struct profile_writer *writer, int64_t from, int64_t to)
{
	profile_put_row(writer,
			"INSERT INTO uses SELECT ?, process, 0, figures FROM uses WHERE path = ? "
			"AND error = "
			"0" OR_ADD_FIGURES,
			"ii", to, from);
	profile_put_row(writer, "DELETE FROM uses WHERE path = ? AND error = 0", "i", from);
}

void profile_add_time(struct profile_writer *writer, const struct profile_time *row)
{
	profile_put_row(
		writer,
		"INSERT INTO times VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT (bin, thread, state, call, stack, work)"
		" DO UPDATE SET ns = ns + excluded.ns, samples = samples + excluded.samples",
		"nnnnnnii", row->key.thread, row->key.bin, row->key.state, row->key.call,
		row->key.stack, row->key.work, row->ns, row->samples);
}

/* In the table's order. */
static int compare_times(const void *first, const void *second)
{
	const struct time_key *a = first, *b = second;

	return ORDER(a->bin, b->bin) ?: ORDER(a->thread, b->thread) ?: ORDER(a->state, b->state) ?: ORDER(a->call, b->call) ?: ORDER(a->stack, b->stack) ?: ORDER(a->work, b->work);
}

void profile_add_times(struct profile_writer *writer, profile_time_list *rows)
{
	array_sort(rows, compare_times);
	array_each (row, rows) {
		if (row + 1 == rows->items + rows->count || compare_times(row, row + 1)) {
			profile_add_time(writer, row);
			continue;
		}
		row[1].ns += row->ns;
		row[1].samples += row->samples;
	}
	rows->count = 0;
}

void profile_add_waker(struct profile_writer *writer, const struct profile_waker *row)
{
	profile_put_row(
		writer,
		"INSERT INTO wakers VALUES (?, ?, ?, ?, ?) ON CONFLICT (thread, waker, wake)"
		" DO UPDATE SET ns = ns + excluded.ns, count = count + excluded.count",
		"nnnii", row->key.thread, row->key.waker, row->key.wake, row->ns, row->count);
}

void profile_put_long_wait(struct profile_writer *writer, const struct profile_long_wait *row)
{
	profile_put_row(writer, "REPLACE INTO long_waits VALUES (?, ?, ?, ?, ?, ?)", "nniiii",
			row->thread, row->awaited, row->from_ns, row->to_ns, row->lock,
			row->holder);
}

/* Reads whole bins from `first` on, and halves their numbers. Returns the next bin, or 0. */
static int read_merged_bins(struct profile_writer *writer, int first, profile_time_list *rows)
{
	sqlite3_stmt *row = prepare(writer, "SELECT thread, stack, bin, state, call, work, ns, "
					    "samples FROM times WHERE bin >= ? ORDER BY bin");
	int status = SQLITE_DONE, next = 0, last = first;

	sqlite3_bind_int(row, 1, first);
	while (!writer->failed && (status = sqlite3_step(row)) == SQLITE_ROW) {
		int bin = sqlite3_column_int(row, 2);

		if (bin != last && rows->count >= MERGED_ROWS) {
			next = bin;
			break;
		}
		last = bin;
		array_push(rows, {{sqlite3_column_int(row, 0), sqlite3_column_int(row, 1), bin / 2,
				   sqlite3_column_int(row, 3), sqlite3_column_int(row, 4),
				   sqlite3_column_int(row, 5), 0},
				  sqlite3_column_int64(row, 6),
				  sqlite3_column_int64(row, 7)});
	}
	check(writer, next ? SQLITE_OK : status);
	sqlite3_reset(row);
	return next;
}

/* Piece by piece, since a query that did it all would hold a copy of the table in memory. */
void profile_merge_bins(struct profile_writer *writer)
{
	profile_time_list rows = {0};
	int first = 0;

	profile_put_row(writer, "DELETE FROM series", "");
	do {
		int next = read_merged_bins(writer, first, &rows);

		/* Emptying a table is much quicker than deleting its rows. */
		if (!first && !next)
			profile_put_row(writer, "DELETE FROM times", "");
		else
			profile_put_row(writer, "DELETE FROM times WHERE bin >= ? AND bin < ?",
					"nn", first, next ?: INT_MAX);
		profile_add_times(writer, &rows);
		first = next;
	} while (first);
	array_free(&rows);
}

void profile_thin_address_samples(struct profile_writer *writer, int64_t random_limit)
{
	profile_put_row(writer, "DELETE FROM touches WHERE lot >= ?", "i", random_limit);
}
