/* A YAML or JSON file that a user wrote: read into a struct, with the line of each value. */
#pragma once

#include "model/schema/reader.h"

struct document {
	char *path;
	char *folder; /* absolute; its relative paths count from here */
	json_t *written, *lines;
	member_line_list member_lines; /* sorted by member, so change it only as below */
};

/* Parses the file into `written`. */
bool document_read(struct document *document, const char *path, struct error *error);
void document_free(struct document *document);

/* Fills a struct from `written`. Clear it afterwards, whatever the outcome. */
bool document_decode(struct document *document, const struct schema *schema, void *value,
		     struct error *error);
/* Where a member, or an item of a list, stood in the file, or 0. The struct must not have moved. */
#define document_line(document, member) document_find(document, member, sizeof(*(member))).line
/* The same with the text that stood there. All zeroes for a member that was not written. */
struct member_line document_find(const struct document *document, const void *member, size_t size);
/* Replaces the lines of all members with these, and leaves `lines` empty. */
void document_set_lines(struct document *document, member_line_list *lines);
/* Adds or replaces that of one member. */
void document_set_line(struct document *document, struct member_line line);
/* Sets the cause, with the file and the line, unless that is 0. Returns false. */
bool document_fail(const struct document *document, int line, struct error *error,
		   const char *format, ...) __attribute__((format(printf, 4, 5)));

/* An absolute path. A leading ~/ is the user's home. */
char *document_path(const struct document *document, const char *path);
