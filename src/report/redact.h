/* Takes out of a report what would tell of a site, its users or their data. */
#pragma once

#include "model/legacy.h"

struct redactor {
	json_t *aliases;  /* by kind, then by the real name */
	json_t *programs; /* the names of executables, which stay */
};

/* Changes the fingerprint in place. The redactor then gives other texts the same aliases. */
void redact_fingerprint(struct redactor *redactor, json_t *fingerprint);
/* As in "file 3". */
json_t *redact_alias(struct redactor *redactor, const char *kind, const char *name);
/* A script's name was an argument, so only an executable's is kept. */
json_t *redact_program(struct redactor *redactor, const char *name);
/* For what `whorl place` gives. The targets keep their names. */
void redact_placement(json_t *placement);
void redactor_free(struct redactor *redactor);
