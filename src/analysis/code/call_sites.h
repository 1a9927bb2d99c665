/*
 * Where a path leaves the application, and for what. The functions inside MPI or the C library are
 * of little use to a user, who can change only the call and its caller.
 */
#pragma once

#include "analysis/code/paths.h"
#include "base/text_list.h"
#include "model/fingerprint.h"

enum {
	NO_MPI_CALL,
	/* Its entry point is not on the stack, as after a tail call, or has no symbol. */
	UNKNOWN_MPI_CALL,
	MPI4PY_WORK, /* its own, around the calls: mostly pickling */
};

struct call_site {
	/* The innermost Python frame's path, or else that of the application's innermost symbol. */
	int32_t caller; /* 0 if there is neither */
	/*
	 * The path of what it calls: under Python the innermost native function, or the entry into
	 * the C library. Otherwise it is the first outside the application, or else the
	 * application's own unnamed code. 0 if there is none.
	 */
	int32_t callee;
	int32_t mpi_call; /* an index in `mpi_names` */
};

struct call_sites {
	const struct code_paths *tree;
	struct call_site *by_path;
	text_list mpi_names;
};

struct call_sites call_sites_find(const struct code_paths *tree);
void call_sites_free(struct call_sites *sites);

/* Fills in all but the share. */
void place_describe(const struct code_paths *tree, int32_t frame, struct fingerprint_place *out);
