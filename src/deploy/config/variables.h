/* Lists of NAME=VALUE, in the order in which the names were first set. */
#pragma once

#include "model/schema/declare.h"

#include "deploy/config/variables.def"

typedef struct job_variable_list variable_list;

#define AUTO_VARIABLES CLEANUP(variables_free)

/* NULL if the list has no such name. */
const char *variables_get(const variable_list *list, const char *name);
/* The list must not have that name yet. Unlike variables_set, this does not search it. */
void variables_add(variable_list *list, const char *name, const char *value);
void variables_set(variable_list *list, const char *name, const char *value);
/* Sets each variable of `changes`. */
void variables_update(variable_list *list, const variable_list *changes);
/* Replaces each ${NAME} that the list has, and leaves the others as they are. */
char *variables_expand(const variable_list *list, const char *text);
void variables_free(variable_list *list);

/* A $NAME or ${NAME} in shell text. */
struct variable_reference {
	char *name;	  /* NULL if the text does not start with one; the caller frees it */
	size_t length;	  /* of "$NAME", or of "${NAME" and any closing brace right after it */
	bool is_unclosed; /* something else follows the name within the braces, as in ${NAME:-x} */
};

struct variable_reference variable_reference_at(const char *text);
