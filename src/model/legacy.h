/* The fingerprint as a JSON tree, for code that does not take `struct fingerprint` yet. */
#pragma once

#include "base/error.h"
#include "model/fingerprint.h"

typedef void legacy_visitor(const json_t *fingerprint, void *context);

/* Has every key, each null. */
json_t *legacy_new(void);
/* Warns of unknown keys. */
json_t *legacy_parse(const char *text, size_t size, const char *path, struct error *error);
/* The text may also be a list, whose items are read one at a time and have only their own keys. */
bool legacy_parse_each(const char *text, size_t size, const char *path, legacy_visitor *visit,
		       void *context, struct error *error);

double legacy_cpu_s(const json_t *fingerprint);
/* The wall time, less what came after the recording was cut short. */
double legacy_seen_s(const json_t *fingerprint);
/* The same, but also from accounts that do not divide it into user and system time. */
double legacy_billed_cpu_s(const json_t *fingerprint);
/* Why the key, or the section that holds it, is null. */
const char *legacy_reason(const json_t *fingerprint, const char *key);
/* `ids` ends with NULL. */
bool legacy_has_gap(const json_t *fingerprint, const char *const ids[]);

/* For a shell, with only the file name of the program. An import has its name, or "". */
char *legacy_command(const json_t *fingerprint);

/* Takes over `value`. The key must be in the table. */
void legacy_set(json_t *fingerprint, const char *key, json_t *value);
/* Makes a key or a whole section null, and says why. */
void legacy_withhold(json_t *fingerprint, const char *key, const char *reason);
/* Gives the reason for those parts of a key or section that are null and have none yet. */
void legacy_explain(json_t *fingerprint, const char *key, const char *reason);
void legacy_explain_rest(json_t *fingerprint, const char *reason);

/* Bridges between the two forms. What they return is kept until the program ends. */
struct fingerprint *legacy_typed(const json_t *tree);
json_t *legacy_tree(const struct fingerprint *fingerprint);
