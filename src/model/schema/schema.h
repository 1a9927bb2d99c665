/*
 * Typed documents: the fingerprint, a target, and the files that users write. A document's keys are
 * the rows of one table, NAME.def. declare.h turns the table into C structs, and define.h into a
 * `struct schema` for each, which drives the reader, the writer, redaction, the JSON Schema and the
 * reference page. README.md has the form of a row.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/text_list.h"

/* A boolean that may be null. */
struct flag {
	bool is_known, is_true;
};

static inline struct flag flag_of(bool is_true)
{
	return (struct flag){true, is_true};
}

static inline bool flag_is_false(struct flag flag)
{
	return flag.is_known && !flag.is_true;
}

typedef ARRAY(double) number_list;

enum schema_type {
	/* char *, or NULL */
	SCHEMA_TEXT,
	SCHEMA_LINE,  /* not empty, and has no control character */
	SCHEMA_TOKEN, /* can stand in a scheduler's directive */
	/* double, or NAN */
	SCHEMA_NUMBER,	       /* not negative */
	SCHEMA_COUNT,	       /* the same, rounded to an integer */
	SCHEMA_SHARE,	       /* from 0 to 1 */
	SCHEMA_POSITIVE,       /* above 0 */
	SCHEMA_POSITIVE_COUNT, /* an integer from 1 */
	SCHEMA_PERCENT,	       /* written as 95%, held as 0.95 */
	SCHEMA_SIZE,	       /* bytes; a bare number is in MiB, as for sbatch */
	SCHEMA_DURATION,       /* seconds; a bare number is in minutes, as for sbatch */
	SCHEMA_INTERVAL,       /* seconds; the unit must be written */
	/* The others */
	SCHEMA_FLAG,	/* struct flag */
	SCHEMA_CHOICE,	/* an enum; the number of its names stands for null */
	SCHEMA_SHARES,	/* an array of shares, indexed by an enum and written as an object */
	SCHEMA_SECTION, /* a struct */
	SCHEMA_IGNORED, /* accepted and not read */
};

/* Each but the first is an ARRAY, which is null while it has no `items`. */
enum schema_shape {
	SCHEMA_SINGLE,
	SCHEMA_LIST,
	SCHEMA_WORDS, /* a list that may be written as one command line */
	SCHEMA_MAP, /* structs of two members, written as an object from the first to the second */
};

/* What --redact does with a text. */
enum redaction {
	REDACT_DROP,
	REDACT_KEEP,
	REDACT_PROSE, /* whorl's own sentences, in which a path or a command may stand */
	REDACT_FILE_NAME,
	REDACT_PROGRAM,
	REDACT_NODE,
	REDACT_MOUNT,
	REDACT_PATH,
	REDACT_FUNCTION,
	REDACT_SOURCE, /* the path of a source file */
	REDACT_CUSTOM, /* depends on the keys beside it, so report/redact.c has code for it */
};

struct schema_key {
	const char *name, *meaning;
	size_t offset, size;
	enum schema_type type;
	enum schema_shape shape;
	const struct schema *(*section)(void);
	const char *const *names; /* of a choice or of shares */
	size_t name_count;
	/* A row may add these. */
	const char *fallback; /* the default, as a user would write it; "" for a section */
	bool is_required;
	bool is_required_later; /* the reader lets it pass, and the file's own checks ask for it */
	bool is_shorthand;	/* a bare value in place of the section stands for this key */
	bool is_nullable;	/* of a section: it is written as null if all its members are */
	bool is_sparse;		/* of a section: its null members are not written */
	enum redaction redaction;
};

struct schema {
	const char *name, *meaning;
	size_t size;
	const struct schema_key *keys; /* end at one without a name */
};

#define schema_each_key(key, schema)                                                               \
	for (const struct schema_key *(key) = (schema)->keys; (key)->name; (key)++)

/* Stands for an ARRAY of any of the types above. */
typedef struct __attribute__((may_alias)) {
	char *items;
	size_t count, capacity;
} schema_list;

/* Makes every member null. Zeroing the struct is not enough: its numbers would read as 0. */
void schema_init(const struct schema *schema, void *value);
/* Frees what the members own, and leaves them null. */
void schema_clear(const struct schema *schema, void *value);
/* The same for one member. */
void schema_clear_member(const struct schema_key *key, void *member);
/* `copy` holds nothing yet. */
void schema_copy(const struct schema *schema, void *copy, const void *value);
bool schema_is_null(const struct schema_key *key, const void *member);
/* Whether every member is null. */
bool schema_is_blank(const struct schema *schema, const void *value);
/* Rounds one number to the digits that whorl writes. NAN if it is not finite. */
double schema_rounded(double number);
/* Rounds numbers to the digits that whorl writes, holds shares to 0..1, and makes texts UTF-8. */
void schema_normalize(const struct schema *schema, void *value);

/* Of one item of a list; of the member itself if it is no list. */
size_t schema_item_size(const struct schema_key *key);
void schema_init_item(const struct schema_key *key, void *item);
void *schema_append_row(const struct schema *schema, schema_list *list);

/* Appends a blank `struct tag` to a list of them, and returns it. Growth moves the rows. */
#define schema_append(tag, list)                                                                   \
	((struct tag *)schema_append_row(tag##_schema(),                                           \
					 (schema_list *)(struct tag##_list *[]){list}[0]))

/* Turns a null list into an empty one. */
#define schema_start_list(list) ((list)->items = (list)->items ?: alloc_zeroed(1, 1))

/*
 * Sees each text that is not null, at any depth, and may replace it. An item that it makes NULL
 * leaves its list, and a list that loses every item becomes null.
 */
typedef void schema_text_visitor(const struct schema_key *key, char **text, void *context);
void schema_each_text(const struct schema *schema, void *value, schema_text_visitor *visit,
		      void *context);
