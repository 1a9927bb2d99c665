/*
 * Removes from a report whatever would identify a cluster, its users or their data. Each text key
 * names its rule in model/fingerprint.def, and a key that names none becomes null.
 */
#pragma once

#include "analysis/code/paths.h"
#include "base/text_index.h"
#include "model/fingerprint.h"
#include "plan/results.h"

enum alias_kind {
	ALIAS_FILE,
	ALIAS_MOUNT,
	ALIAS_NODE,
	ALIAS_PEER,
	ALIAS_PROGRAM,
	ALIAS_FUNCTION,
	ALIAS_SOURCE,
	ALIAS_KIND_COUNT,
};

/* All zeroes is an unused one. */
struct redactor {
	struct text_index
		names[ALIAS_KIND_COUNT];    /* the real names, numbered as in their aliases */
	struct text_index executables;	    /* the names of programs that are kept */
	struct text_index public_functions; /* and those of functions */
	text_list lent_texts;
};

/* Changes the fingerprint in place. The redactor then gives other texts the same aliases. */
void redact_fingerprint(struct redactor *redactor, struct fingerprint *fingerprint);
/* Call it after redact_fingerprint. The tree then borrows from the redactor. */
void redact_code_paths(struct redactor *redactor, struct code_paths *tree);
/* Call it after redact_code_paths. */
void redact_function_rows(struct redactor *redactor, struct fingerprint_function_list *rows);
/* Returns an alias such as "file 3". Names are numbered in order of first appearance. */
char *redact_alias(struct redactor *redactor, enum alias_kind kind, const char *name);
/* Keeps an executable's name. A script's name was an argument, so it gets an alias. */
char *redact_program(struct redactor *redactor, const char *name);
/* The targets keep their names. */
void redact_placement(struct target_ranking *placement);
void redactor_free(struct redactor *redactor);
