/* For model/ alone. A profile may come from anyone, so every number is checked before its use. */
#pragma once

#include <sqlite3.h>

#include "model/names.h"
#include "model/profile.h"

#define MAX_TIME_NS (1LL << 60)
#define MAX_ERRNO 4095
#define MAX_SIGNAL 127
/* Only a shrunk profile has it. */
#define SHRUNK_TABLE "fingerprints"

struct reader {
	sqlite3 *database;
	char *path;
	long version;
	struct profile *profile;
	sqlite3_stmt *row;
	void *context; /* for the functions that read rows */
	/* From the file's numbers to ours; -1 for a name that this version does not know. */
	int numbers[NAME_KIND_COUNT][NAMES_PER_KIND_LIMIT];
	bool is_own; /* this process has written every page */
	bool out_of_range, is_stopped;
};

struct reader_table {
	const char *name, *query;
	void (*read)(struct reader *reader);
};

/*
 * Opens a consistent snapshot, even of a profile that is still being written. Close it whatever the
 * outcome.
 */
bool reader_open(struct reader *reader, const char *path, struct error *error);
bool reader_is_shrunk(const struct reader *reader);
/* Reads every page, to verify the checksum and SQLite's own integrity. */
bool reader_check_whole(struct reader *reader, struct error *error);
/* Goes on with a temporary copy, so that a recorder need not wait for the reader to end. */
bool reader_switch_to_copy(struct reader *reader, struct error *error);
void reader_close(struct reader *reader);
/* Reads each row. `parameter` stands for the query's `?`, if it has one. */
bool reader_each(struct reader *reader, const struct reader_table *table, int64_t parameter,
		 struct error *error);

enum reader_extent {
	READ_HEAD, /* facts and absences */
	READ_ALL_BUT_ADDRESS_SAMPLES,
	READ_ALL,
};

struct profile *reader_profile(struct reader *reader, enum reader_extent extent,
			       struct error *error);
/* Reads through the connection that has written the profile. */
struct profile *reader_own_profile(sqlite3 *database, char *path, struct error *error);

/* A value out of range reads as the lowest allowed, and makes the table fail. */
int64_t reader_integer(struct reader *reader, int column, int64_t low, int64_t high);
int64_t reader_amount(struct reader *reader, int column);
int64_t reader_next_id(struct reader *reader, size_t count);
int reader_named(struct reader *reader, int column, enum name_kind kind, int otherwise);
double reader_real(struct reader *reader, int column);
char *reader_optional_text(struct reader *reader, int column);
char *reader_text(struct reader *reader, int column);
/* For a text that the output may repeat many times. */
char *reader_cut_text(struct reader *reader, int column, size_t max_bytes);
struct words reader_words(struct reader *reader, int column);
void reader_usage(struct reader *reader, int column, struct usage *usage);
