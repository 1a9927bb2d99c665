#pragma once

#include <stddef.h>

enum key_type {
	KEY_SECTION, /* an object */
	KEY_LIST,    /* its items are described under "PATH[]" */
	KEY_TEXT,
	KEY_FLAG,
	KEY_FIGURE, /* a number that is not negative */
	KEY_SUPPLY, /* a number above 0 */
	KEY_SHARE,  /* from 0 to 1 */
	KEY_PART,   /* the name of a part of the budget */
	KEY_STATE,  /* the name of a job_state */
	KEY_REASONS,
	KEY_FIGURES, /* an object of any keys, each a KEY_FIGURE */
};

struct legacy_key {
	const char *path;
	enum key_type type;
};

/* clang-format off */
#define LEGACY_ROWS(path) {path, KEY_LIST}, {path "[]", KEY_SECTION}
#define LEGACY_TEXTS(path) {path, KEY_LIST}, {path "[]", KEY_TEXT}
/* clang-format on */

struct legacy_table {
	const struct legacy_key *keys;
	size_t count;
};

const struct legacy_key *legacy_find(const struct legacy_table *schema, const char *path);

/* Every key that a fingerprint has, in the order of printing. */
extern const struct legacy_table legacy_schema;
