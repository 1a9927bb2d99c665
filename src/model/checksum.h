/* Only for model/. Detects that a bad copy or an edit has changed a finished profile. */
#pragma once

#include <sqlite3.h>

/* Its page is left out of the sum, so that it can be filled in afterwards. */
#define CHECKSUM_TABLE "CREATE TABLE IF NOT EXISTS checksum (crc32 INTEGER, commits INTEGER)"

struct checksum {
	sqlite3_int64 crc32;   /* -1 if the file lacks the table, or a page */
	sqlite3_int64 commits; /* as SQLite counts them in the header */
};

enum checksum_verdict {
	CHECKSUM_HOLDS,	 /* or there is none */
	CHECKSUM_EDITED, /* through SQLite */
	CHECKSUM_BROKEN,
};

/* Of the file as it is committed. Call both within a transaction. */
struct checksum checksum_compute(sqlite3 *database);
enum checksum_verdict checksum_verify(sqlite3 *database);
