/* A file that people write, held to a table of its keys. Read its values as a fingerprint's. */
#pragma once

#include "model/legacy.h"
#include "model/schema/reader.h"

enum value_type {
	VALUE_SECTION, /* a bare value stands for the key in `detail` */
	VALUE_LIST,    /* of PATH[]; one item may stand alone */
	VALUE_TABLE,   /* from names of variables to PATH.* */
	VALUE_TEXT,
	VALUE_LINE,   /* has no control character */
	VALUE_TOKEN,  /* can stand in a scheduler's directive */
	VALUE_CHOICE, /* one of the words in `detail` */
	VALUE_WORDS,  /* a list of texts, or a command line */
	VALUE_COUNT,  /* at least 1 */
	VALUE_NUMBER,
	VALUE_FLAG,
	VALUE_SHARE,	/* written in per cent */
	VALUE_INTERVAL, /* a time that has a unit, in seconds */
	VALUE_BYTES,	/* these two stay texts */
	VALUE_DURATION,
	VALUE_UNREAD,
};

struct value_rule {
	const char *path; /* as in steps[].run; "" is the file, and NULL ends the table */
	enum value_type type;
	const char *detail;
};

struct document {
	char *path;
	char *folder; /* absolute; its relative paths count from here */
	json_t *written, *lines;
	json_t *root; /* once it is checked. It has no null. */
	member_line_list member_lines;
};

/* Reads what is written. */
bool document_read(struct document *document, const char *path, struct error *error);
/* Sets its root. Keys may differ in case, and have - for _. An unknown one gets a warning. */
bool document_check(struct document *document, const struct value_rule *rules, struct error *error);
void document_free(struct document *document);

/* Fills a struct from what is written. Clear it afterwards, whatever the outcome. */
bool document_decode(struct document *document, const struct schema *schema, void *value,
		     struct error *error);
/* Where a member, or an item of a list, stood in the file, or 0. The struct must not have moved. */
#define document_line(document, member) document_line_at(document, member, sizeof(*(member)))
int document_line_at(const struct document *document, const void *member, size_t size);
/* Sets the cause, with the file and the line, unless that is 0. Returns false. */
bool document_fail(const struct document *document, int line, struct error *error,
		   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Sets the cause, with the file and the line of that value, which may be NULL. Returns false. */
bool document_refuse(const struct document *document, const json_t *value, struct error *error,
		     const char *format, ...) __attribute__((format(printf, 4, 5)));
/* An absolute path. A leading ~/ is the user's home. */
char *document_path(const struct document *document, const char *path);
/* A bare number is in MiB, or in minutes, as for sbatch. NAN where the key is missing. */
double document_bytes(const json_t *section, const char *key);
double document_seconds(const json_t *section, const char *key);
bool document_flag(const json_t *section, const char *key);
/* Whether a list, which may be NULL, has that text in any letter case. */
bool document_list_has(const json_t *list, const char *text);
