#include "model/reader.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "model/checksum.h"
#include "model/direct_paths.h"
#include "model/pinned.h"
#include "model/stored_facts.h"

#define WRITER_WAIT_MS 5000
#define MAX_VALUE_BYTES (16 << 20)
#define BROKEN_PAGES "its database pages are inconsistent"

int64_t reader_integer(struct reader *reader, int column, int64_t low, int64_t high)
{
	int64_t value = sqlite3_column_int64(reader->row, column);

	if (value >= low && value <= high)
		return value;
	reader->out_of_range = true;
	return low;
}

int64_t reader_amount(struct reader *reader, int column)
{
	return reader_integer(reader, column, 0, MAX_TIME_NS);
}

int64_t reader_next_id(struct reader *reader, size_t count)
{
	return reader_integer(reader, 0, count + 1, count + 1);
}

int reader_named(struct reader *reader, int column, enum name_kind kind, int otherwise)
{
	int number =
		reader->numbers[kind][reader_integer(reader, column, 0, NAMES_PER_KIND_LIMIT - 1)];

	return number < 0 ? otherwise : number;
}

double reader_real(struct reader *reader, int column)
{
	int type = sqlite3_column_type(reader->row, column);

	return type == SQLITE_FLOAT || type == SQLITE_INTEGER
		       ? sqlite3_column_double(reader->row, column)
		       : NAN;
}

char *reader_optional_text(struct reader *reader, int column)
{
	return alloc_string((const char *)sqlite3_column_text(reader->row, column));
}

char *reader_text(struct reader *reader, int column)
{
	return reader_optional_text(reader, column) ?: alloc_string("");
}

char *reader_cut_text(struct reader *reader, int column, size_t max_bytes)
{
	const char *text = (const char *)sqlite3_column_text(reader->row, column) ?: "";

	return alloc_copy(text, strnlen(text, max_bytes));
}

struct words reader_words(struct reader *reader, int column)
{
	const void *bytes = sqlite3_column_blob(reader->row, column);

	return words_copy(bytes, sqlite3_column_bytes(reader->row, column));
}

void reader_usage(struct reader *reader, int column, struct usage *usage)
{
	const uint8_t *bytes = sqlite3_column_blob(reader->row, column);

	reader->out_of_range |=
		!usage_unpack(usage, bytes, sqlite3_column_bytes(reader->row, column),
			      reader->numbers[NAMES_FIGURE]);
}

static void read_name(struct reader *reader)
{
	AUTO_FREE char *kind_name = reader_text(reader, 0);
	AUTO_FREE char *name = reader_text(reader, 2);
	int64_t stored = reader_integer(reader, 1, 0, NAMES_PER_KIND_LIMIT - 1);

	for (int kind = 0; kind < NAME_KIND_COUNT; kind++) {
		if (strcmp(kind_name, names_of_kind(kind)) != 0)
			continue;
		for (int number = 0; names_get(kind, number); number++)
			if (!strcmp(name, names_get(kind, number)))
				reader->numbers[kind][stored] = number;
	}
}

static bool damaged(const char *path, const char *detail, struct error *error)
{
	error_set(error, "cannot read '%s': the profile is damaged (%s)", path, detail);
	return error_remedy(error,
			    "If it is a copy, copy it again; otherwise record the job again.");
}

bool reader_each(struct reader *reader, const struct reader_table *table, int64_t parameter,
		 struct error *error)
{
	int status = sqlite3_prepare_v2(reader->database, table->query, -1, &reader->row, NULL);

	if (status != SQLITE_OK)
		return damaged(reader->path, sqlite3_errmsg(reader->database), error);
	sqlite3_bind_int64(reader->row, 1, parameter);
	while (!reader->out_of_range && !reader->is_stopped &&
	       (status = sqlite3_step(reader->row)) == SQLITE_ROW)
		table->read(reader);
	sqlite3_finalize(reader->row);
	if (reader->out_of_range) {
		AUTO_FREE char *detail = alloc_printf("an impossible value in its %s", table->name);

		return damaged(reader->path, detail, error);
	}
	return reader->is_stopped || status == SQLITE_DONE ||
	       damaged(reader->path, sqlite3_errstr(status), error);
}

static int store_number(void *number, int count, char **values, char **names)
{
	(void)names;
	*(long *)number = count && values[0] ? strtol(values[0], NULL, 10) : 0;
	return 0;
}

static bool check_format(struct reader *reader, struct error *error)
{
	sqlite3 *database = reader->database;
	const char *path = reader->path;
	long application = 0, version = 0;

	if (access(path, R_OK))
		return error_system(error, "cannot read '%s'", path);

	int status = sqlite3_exec(database, "BEGIN; PRAGMA application_id", store_number,
				  &application, NULL);

	if (status == SQLITE_OK)
		status =
			sqlite3_exec(database, "PRAGMA user_version", store_number, &version, NULL);
	if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
		return damaged(path, sqlite3_errstr(status), error);
	if (status != SQLITE_OK)
		return error_set(error, "cannot read '%s': %s", path, sqlite3_errstr(status));
	if (application != PROFILE_APPLICATION_ID || version < 1) {
		error_set(error, "'%s' is a database, but not a whorl profile", path);
		return error_remedy(error, "Name a file that `whorl run` or `whorl attach` wrote.");
	}
	if (version > PROFILE_FORMAT_VERSION) {
		error_set(error, "'%s' has format version %ld, and this whorl reads up to %d", path,
			  version, PROFILE_FORMAT_VERSION);
		return error_remedy(error, "Read it with the newer whorl that wrote it.");
	}
	reader->version = version;
	return true;
}

static int find_fault(void *unused, int count, char **values, char **names)
{
	(void)unused, (void)names;
	return !count || !values[0] || strcmp(values[0], "ok") != 0;
}

/* Each row that the statements give is a fault, unless it says "ok". */
static bool passes(struct reader *reader, const char *sql, const char *fault, struct error *error)
{
	int status = sqlite3_exec(reader->database, sql, find_fault, NULL, NULL);

	return !status || damaged(reader->path,
				  status == SQLITE_ABORT ? fault : sqlite3_errstr(status), error);
}

/*
 * Computed columns, long defaults and pages that are used twice could make a small file expand
 * hugely.
 */
static bool check_head(struct reader *reader, struct error *error)
{
	return passes(reader,
		      "SELECT 1 FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE "
		      "TABLE%';"
		      "SELECT 1 FROM sqlite_master AS own, pragma_table_xinfo(own.name)"
		      " WHERE own.type = 'table' AND (hidden OR length(dflt_value) > 64)",
		      "a table has computed rows or columns", error) &&
	       passes(reader,
		      "PRAGMA quick_check(names); PRAGMA quick_check(facts); PRAGMA "
		      "quick_check(absences)",
		      BROKEN_PAGES, error);
}

/* The format is open, so a script may edit a profile. What that leaves is checked like any other.
 */
bool reader_check_whole(struct reader *reader, struct error *error)
{
	enum checksum_verdict verdict = checksum_verify(reader->database);

	if (verdict == CHECKSUM_BROKEN)
		return damaged(reader->path, "its bytes were altered after it was written", error);
	if (!passes(reader, "PRAGMA quick_check(1)", BROKEN_PAGES, error))
		return false;
	if (verdict == CHECKSUM_EDITED)
		log_warning("'%s' was edited after whorl wrote it, so its figures may not be what "
			    "was measured",
			    reader->path);
	return true;
}

static void close_database(sqlite3 **database)
{
	sqlite3_close(*database);
}

/* Without a path, SQLite makes a temporary one. */
static sqlite3 *open_database(const char *path, int mode)
{
	AUTO_FREE char *literal =
		path ? alloc_printf("%s%s", *path == '/' ? "" : "./", path) : alloc_string("");
	sqlite3 *database;

	sqlite3_open_v2(literal, &database, mode | SQLITE_OPEN_NOMUTEX,
			text_starts_with(literal, PINNED_PREFIX) ? pinned_vfs()
								 : direct_paths_vfs());
	alloc_checked(database);
	sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_exec(database, "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0", NULL, NULL,
		     NULL);
	sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
	sqlite3_busy_timeout(database, WRITER_WAIT_MS);
	return database;
}

/* A recorder that was killed in mid-commit leaves a journal, which only a writer can roll back. */
static void recover(const char *path)
{
	CLEANUP(close_database) sqlite3 *database = open_database(path, SQLITE_OPEN_READONLY);

	sqlite3_exec(database, "PRAGMA user_version", NULL, NULL, NULL);
	if (sqlite3_extended_errcode(database) != SQLITE_READONLY_ROLLBACK)
		return;

	CLEANUP(close_database) sqlite3 *writable = open_database(path, SQLITE_OPEN_READWRITE);

	sqlite3_exec(writable, "PRAGMA user_version", NULL, NULL, NULL);
}

bool reader_open(struct reader *reader, const char *path, struct error *error)
{
	static const struct reader_table names = {"names", "SELECT kind, number, name FROM names",
						  read_name};

	recover(path);
	*reader = (struct reader){.database = open_database(path, SQLITE_OPEN_READONLY),
				  .path = alloc_string(path)};
	memset(reader->numbers, -1, sizeof(reader->numbers));
	return check_format(reader, error) && check_head(reader, error) &&
	       reader_each(reader, &names, 0, error);
}

bool reader_is_shrunk(const struct reader *reader)
{
	return sqlite3_table_column_metadata(reader->database, NULL, SHRUNK_TABLE, NULL, NULL, NULL,
					     NULL, NULL, NULL) == SQLITE_OK;
}

struct reader *stored_facts_open(const char *path)
{
	CLEANUP(stored_facts_close) struct reader *facts = alloc_zeroed(1, sizeof(*facts));
	struct error ignored;

	facts->database = open_database(path, SQLITE_OPEN_READONLY);
	facts->path = alloc_string(path);
	if (!check_format(facts, &ignored) ||
	    sqlite3_prepare_v2(facts->database, "SELECT value FROM facts WHERE name = ?", -1,
			       &facts->row, NULL))
		return NULL;
	return TAKE(facts);
}

char *stored_facts_text(struct reader *facts, const char *name)
{
	if (!facts)
		return NULL;
	sqlite3_reset(facts->row);
	if (sqlite3_bind_text(facts->row, 1, name, -1, NULL) ||
	    sqlite3_step(facts->row) != SQLITE_ROW)
		return NULL;
	return reader_optional_text(facts, 0);
}

void stored_facts_close(struct reader **facts)
{
	if (!*facts)
		return;
	sqlite3_finalize((*facts)->row);
	reader_close(*facts);
	free(TAKE(*facts));
}

char *profile_read_text(const char *path, const char *name)
{
	CLEANUP(stored_facts_close) struct reader *facts = stored_facts_open(path);

	return stored_facts_text(facts, name);
}

void profile_configure_sqlite(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

bool reader_switch_to_copy(struct reader *reader, struct error *error)
{
	sqlite3 *copy = open_database(NULL, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
	sqlite3_backup *backup = sqlite3_backup_init(copy, "main", reader->database, "main");
	int status = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);

	sqlite3_backup_finish(backup);
	sqlite3_close(reader->database);
	reader->database = copy;
	if (status == SQLITE_DONE)
		return true;
	error_set(error, "cannot make a temporary copy of '%s', which is not finished: %s",
		  reader->path, sqlite3_errstr(status));
	return error_remedy(error, "Set TMPDIR to a folder with room for it.");
}

void reader_close(struct reader *reader)
{
	sqlite3_close(reader->database);
	free(reader->path);
}
