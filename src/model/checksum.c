#include "model/checksum.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "base/alloc.h"

static sqlite3_int64 number_of(sqlite3 *database, const char *query)
{
	sqlite3_stmt *row = NULL;
	bool has_one = !sqlite3_prepare_v2(database, query, -1, &row, NULL) &&
		       sqlite3_step(row) == SQLITE_ROW &&
		       sqlite3_column_type(row, 0) != SQLITE_NULL;
	sqlite3_int64 number = has_one ? sqlite3_column_int64(row, 0) : -1;

	sqlite3_finalize(row);
	return number;
}

/* Gives the count of commits, and clears the fields that change with every commit or backup. */
static uint32_t take_counters(uint32_t *header)
{
	enum {
		COMMITS = 6,
		SCHEMA_COOKIE = 10,
		VALID_FOR = 23,
		LIBRARY_VERSION = 24
	};
	uint32_t commits = be32toh(header[COMMITS]);

	header[COMMITS] = header[SCHEMA_COOKIE] = header[VALID_FOR] = header[LIBRARY_VERSION] = 0;
	return commits;
}

struct checksum checksum_compute(sqlite3 *database)
{
	sqlite3_int64 own = number_of(database,
				      "SELECT rootpage FROM sqlite_master WHERE name = 'checksum'"),
		      count = number_of(database, "PRAGMA page_count"),
		      size = number_of(database, "PRAGMA page_size");
	struct checksum sum = {0}, none = {-1, -1};
	/* Closing another descriptor of the file would drop SQLite's locks. */
	sqlite3_file *file;

	if (own < 0 || count < 0 || size < 0 ||
	    sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file))
		return none;

	AUTO_FREE void *page = alloc_zeroed(size, 1);

	for (sqlite3_int64 number = 1; number <= count; number++) {
		if (file->pMethods->xRead(file, page, size, (number - 1) * size))
			return none;
		if (number == 1)
			sum.commits = take_counters(page);
		if (number != own)
			sum.crc32 = crc32(sum.crc32, page, size);
	}
	return sum;
}

enum checksum_verdict checksum_verify(sqlite3 *database)
{
	struct checksum stored = {number_of(database, "SELECT crc32 FROM checksum"),
				  number_of(database, "SELECT commits FROM checksum")},
			found = stored.crc32 < 0 ? stored : checksum_compute(database);

	if (found.crc32 == stored.crc32)
		return CHECKSUM_HOLDS;
	return found.crc32 >= 0 && found.commits != stored.commits ? CHECKSUM_EDITED
								   : CHECKSUM_BROKEN;
}
