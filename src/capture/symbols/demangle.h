/* Turns a symbol into the name that a programmer gave the function. */
#pragma once

#include <stdbool.h>

/* The spelling of some symbols does not tell their language, so the file must. */
enum symbol_dialect {
	DIALECT_OTHER,
	DIALECT_FORTRAN, /* the file has Fortran code, perhaps among other code */
	DIALECT_GO,
};

/*
 * The qualified name, without its return type, parameters and version. A compiler's clones and
 * OpenMP's outlined regions get the name of their function. What is not understood stays as it is.
 */
char *demangle(const char *symbol, enum symbol_dialect dialect);
/* Whether DIALECT_FORTRAN would change its name. */
bool demangle_may_be_fortran(const char *symbol);
/* Whether it is an outlined region or task that does not name its function, as before clang 17. */
bool demangle_is_anonymous_region(const char *symbol);
bool demangle_is_region(const char *symbol);
/* Shortens a C++ name that is too long to store, by leaving out arguments of templates. */
void demangle_shorten(char *name);
