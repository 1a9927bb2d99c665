#include "model/shrunk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/hash.h"
#include "model/reader.h"

#define LARGEST_JSON_BYTES (64 << 20)
/* A reader refuses a larger value. */
#define LARGEST_DEFLATED_BYTES (15 << 20)

static const char shrunk_tables[] =
	"PRAGMA page_size = 512;"
	"CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
	"CREATE TABLE absences (source TEXT PRIMARY KEY, reason TEXT) WITHOUT ROWID;"
	"CREATE TABLE names (kind TEXT, number INTEGER, name TEXT);"
	"CREATE TABLE " SHRUNK_TABLE " (key TEXT, size INTEGER, deflated BLOB);";

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_name(seed, text ?: "", strlen(text ?: ""));
}

char *shrunk_key(const struct merge_input *const inputs[], size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += hash_text(hash_text(inputs[i]->started_ns, inputs[i]->node_name),
				 profile_text(inputs[i]->head, "step"));
	return alloc_printf("%zu-%016llx", count, (unsigned long long)sum);
}

struct json_search {
	const char *key;
	char *json;
};

static void read_json(struct reader *reader)
{
	struct json_search *search = reader->context;
	AUTO_FREE char *key = reader_text(reader, 0);

	if (strcmp(key, search->key) != 0)
		return;

	uLongf size = reader_integer(reader, 1, 0, LARGEST_JSON_BYTES);
	const void *deflated = sqlite3_column_blob(reader->row, 2);

	search->json = alloc_zeroed(size + 1, 1);
	reader->out_of_range |= uncompress((Bytef *)search->json, &size, deflated,
					   sqlite3_column_bytes(reader->row, 2)) != Z_OK;
	reader->is_stopped = true;
}

char *shrunk_read(const char *path, const char *key, struct error *error)
{
	static const struct reader_table table = {
		SHRUNK_TABLE, "SELECT key, size, deflated FROM " SHRUNK_TABLE, read_json};
	struct json_search search = {key, NULL};
	CLEANUP(reader_close) struct reader reader;
	bool is_read = reader_open(&reader, path, error) && reader_check_whole(&reader, error);

	reader.context = &search;
	if (!is_read || !reader_each(&reader, &table, 0, error)) {
		free(search.json);
		return NULL;
	}
	if (!search.json) {
		error_set(error, "'%s' was shrunk, and lacks that fingerprint", path);
		error->number = ENOKEY;
	}
	return search.json;
}

static void finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

static void copy_pair(struct reader *reader)
{
	sqlite3_stmt *insert = reader->context;

	sqlite3_bind_value(insert, 1, sqlite3_column_value(reader->row, 0));
	sqlite3_bind_value(insert, 2, sqlite3_column_value(reader->row, 1));
	reader->out_of_range |= sqlite3_step(insert) != SQLITE_DONE;
	sqlite3_reset(insert);
}

static bool copy_pairs(struct reader *reader, sqlite3 *database, const char *name,
		       const char *columns, struct error *error)
{
	AUTO_FREE char *select = alloc_printf("SELECT %s FROM %s", columns, name),
		       *sql = alloc_printf("INSERT INTO %s VALUES (?, ?)", name);
	CLEANUP(finalize) sqlite3_stmt *insert = NULL;

	sqlite3_prepare_v2(database, sql, -1, &insert, NULL);
	reader->context = alloc_checked(insert);
	return reader_each(reader, &(struct reader_table){name, select, copy_pair}, 0, error);
}

static bool add_fingerprint(sqlite3 *database, const struct keyed_fingerprint *fingerprint)
{
	size_t size = strlen(fingerprint->json);
	uLongf deflated_size = compressBound(size);
	AUTO_FREE Bytef *deflated = alloc_resize(NULL, deflated_size, 1);
	CLEANUP(finalize) sqlite3_stmt *insert = NULL;

	return size <= LARGEST_JSON_BYTES &&
	       compress2(deflated, &deflated_size, (const Bytef *)fingerprint->json, size,
			 Z_BEST_COMPRESSION) == Z_OK &&
	       deflated_size <= LARGEST_DEFLATED_BYTES &&
	       !sqlite3_prepare_v2(database, "INSERT INTO " SHRUNK_TABLE " VALUES (?, ?, ?)", -1,
				   &insert, NULL) &&
	       !sqlite3_bind_text(insert, 1, fingerprint->key, -1, NULL) &&
	       !sqlite3_bind_int64(insert, 2, size) &&
	       !sqlite3_bind_blob64(insert, 3, deflated, deflated_size, NULL) &&
	       sqlite3_step(insert) == SQLITE_DONE;
}

static void close_database(sqlite3 **database)
{
	sqlite3_close(*database);
}

static bool write_database(sqlite3 *database, int file, struct error *error)
{
	sqlite3_int64 size = 0, done = 0;
	unsigned char *bytes = alloc_checked(sqlite3_serialize(database, "main", &size, 0));

	for (ssize_t written;
	     done < size && (written = write(file, bytes + done, size - done)) > 0;)
		done += written;
	if (done < size)
		error_system(error, "cannot write a shrunk profile");
	sqlite3_free(bytes);
	return done == size;
}

bool shrunk_write(const char *path, const keyed_fingerprint_list *fingerprints, int file,
		  struct error *error)
{
	CLEANUP(close_database) sqlite3 *database = NULL;
	CLEANUP(reader_close) struct reader reader;

	if (!reader_open(&reader, path, error))
		return false;

	AUTO_FREE char *sql =
		alloc_printf("%s PRAGMA application_id = %d; PRAGMA user_version = %ld",
			     shrunk_tables, PROFILE_APPLICATION_ID, reader.version);

	if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, sql, NULL, NULL, NULL))
		return error_set(error, "cannot shrink '%s': %s", path, sqlite3_errmsg(database));
	if (!copy_pairs(&reader, database, "facts", "name, value", error) ||
	    !copy_pairs(&reader, database, "absences", "source, reason", error))
		return false;
	array_each (fingerprint, fingerprints)
		if (!add_fingerprint(database, fingerprint))
			return error_set(error, "the fingerprint of '%s' is too large", path);
	return write_database(database, file, error);
}

void keyed_fingerprints_free(keyed_fingerprint_list *fingerprints)
{
	array_each (fingerprint, fingerprints) {
		free(fingerprint->key);
		free(fingerprint->json);
	}
	array_free(fingerprints);
}
