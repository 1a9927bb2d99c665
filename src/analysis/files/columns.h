/*
 * The figures of a group of file uses. Output formats, sorting and the fingerprint all use
 * these.
 */
#pragma once

#include "analysis/files/group.h"

/* The path of the remainder. Every other starts with a slash. */
#define LOST_PATH "[lost]"

/* What the members of a group have in common. BY_PROCESS goes with one of the others, or alone. */
enum grouping {
	BY_FILE = 1,
	BY_CONTENT = 2, /* a file under all its names */
	BY_DIRECTORY = 4,
	BY_MOUNT = 8,
	BY_PROCESS = 16,
};

enum column_unit {
	UNIT_TEXT,
	UNIT_LIST,
	UNIT_FLAG,
	UNIT_ID,
	UNIT_COUNT,
	UNIT_BYTES,
	UNIT_SECONDS,
	UNIT_MOMENT, /* seconds since the recording began */
	UNIT_SHARE,
};

/* A text, or else a whole number. */
struct item_field {
	const char *key, *text;
	double number;
};

/* An item of a list. The first two fields tell it from the others; an unused one has no key. */
struct column_item {
	struct item_field fields[3];
};

typedef ARRAY(struct column_item) list_value;

struct column {
	const char *key;
	enum column_unit unit;
	/* The unit selects the member. Each returns NAN, NULL or false for an unknown value. */
	union {
		double (*number)(const struct file_sums *sums, int argument);
		char *(*text)(const struct file_sums *sums, int argument);
		bool (*list)(const struct file_sums *sums, int argument, list_value *items);
	};
	int argument;
	unsigned groupings; /* those that have it; 0 for all */
	bool is_summary;    /* it adds up others for the terminal, and JSON and CSV leave it out */
};

extern const struct column columns[];
extern const size_t column_count;

/* NULL if there is none. */
const struct column *column_find(const char *key);
bool column_applies(const struct column *column, unsigned grouping);

/* The caller frees a text. It is in bytes that need not be UTF-8. */
double column_number(const struct column *column, const struct file_sums *sums);
char *column_text(const struct column *column, const struct file_sums *sums);
/* Replaces the items. */
bool column_list(const struct column *column, const struct file_sums *sums, list_value *items);

/* The seconds that a group's calls and faults took. */
double file_sums_time_s(const struct file_sums *sums);
