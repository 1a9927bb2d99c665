/*
 * The figures of a group of file uses. Output formats, sorting and the fingerprint all use
 * these.
 */
#pragma once

#include "analysis/files/group.h"

/* The path of the row for lost records. Every real path starts with a slash. */
#define LOST_PATH "[lost]"

/* What the members of a group have in common. BY_PROCESS goes with one of the others, or alone. */
enum grouping {
	BY_FILE = 1,
	BY_CONTENT = 2, /* a file under all its names */
	BY_DIRECTORY = 4,
	BY_MOUNT = 8,
	BY_PROCESS = 16,
};

enum file_column_type {
	COLUMN_TEXT,
	COLUMN_LIST,
	COLUMN_FLAG,
	COLUMN_ID,
	COLUMN_COUNT,
	COLUMN_BYTES,
	COLUMN_SECONDS,
	COLUMN_TIMESTAMP, /* seconds since the recording began */
	COLUMN_SHARE,
};

/* A text, or else a whole number. */
struct file_column_field {
	const char *key, *text;
	double number;
};

/* An item of a list. The first two fields tell it from the others; an unused one has no key. */
struct file_column_item {
	struct file_column_field fields[3];
};

typedef ARRAY(struct file_column_item) file_column_items;

struct file_column {
	const char *key;
	enum file_column_type type;
	/* The type selects the member. Each returns NAN, NULL or false for an unknown value. */
	union {
		double (*number)(const struct file_sums *sums, int argument);
		char *(*text)(const struct file_sums *sums, int argument);
		bool (*list)(const struct file_sums *sums, int argument, file_column_items *items);
	};
	int argument;
	unsigned groupings; /* those in which the column exists; 0 for all */
	bool is_summary;    /* a sum of other columns, shown only in text */
};

extern const struct file_column file_columns[];
extern const size_t file_column_count;

/* NULL if there is none. */
const struct file_column *file_column_find(const char *key);
bool file_column_applies(const struct file_column *column, unsigned grouping);

/* The caller frees a text. It is in bytes that need not be UTF-8. */
double file_column_number(const struct file_column *column, const struct file_sums *sums);
char *file_column_text(const struct file_column *column, const struct file_sums *sums);
/* Replaces the items. */
bool file_column_list(const struct file_column *column, const struct file_sums *sums,
		      file_column_items *items);

/* The seconds that a group's calls and faults took. */
double file_sums_time_s(const struct file_sums *sums);
