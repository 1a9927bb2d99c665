/* Classifies libraries and functions by name, which says what time in them is spent for. */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* The start of the file name of mpi4py's module, which also pickles messages. */
#define MPI4PY_PREFIX "MPI."

enum role {
	ROLE_APPLICATION,
	ROLE_SYSTEM, /* works for its caller */
	ROLE_THREADING,
	ROLE_GPU,
	ROLE_COMMUNICATION,
	ROLE_MPI,
	ROLE_MPI_IO,
	ROLE_MPI_SETUP,
	ROLE_COUNT,
};

struct library_rule {
	enum role role;
	char *pattern;
};

/* The administrator's own rules, which come before the built-in ones. A zeroed one has none. */
struct libraries {
	ARRAY(struct library_rule) rules;
};

/* Reads the file that WHORL_LIBRARIES names, or else /etc/whorl/libraries if there is one. */
bool libraries_load(struct libraries *libraries, struct error *error);
bool libraries_parse(struct libraries *libraries, const char *text, const char *path,
		     struct error *error);
void libraries_free(struct libraries *libraries);

enum role libraries_object_role(const struct libraries *libraries, const char *path);
/*
 * Whether the object picks its instructions at run time, or is one that each machine installs for
 * itself, as MPI is. The instructions seen in it then say nothing about where the job can run.
 */
bool libraries_adapts_to_cpu(const struct libraries *libraries, const char *path);
/* Returns ROLE_APPLICATION for a function that is not recognised. */
enum role libraries_symbol_role(const char *symbol);
