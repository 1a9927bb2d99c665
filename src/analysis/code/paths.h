/*
 * The profile's call stacks as one tree of functions, with inlined calls expanded and duplicates
 * joined. The Python interpreter's own frames are left out wherever Python frames stand for them.
 *
 *     path ──> frame ──> function
 *      └──> parent path
 *
 * An id is an index. Id 0 is `[unknown]` in all three arrays: the path of time that has no stack,
 * which is also the `parent` of every outermost path. Texts are borrowed from the profile.
 */
#pragma once

#include "model/libraries.h"
#include "model/profile.h"

/* No path is deeper. */
#define MAX_PATH_DEPTH 4096
#define UNKNOWN_FUNCTION "[unknown]"
#define UNKNOWN_MPI_FUNCTION "[unknown MPI call]"
#define MPI4PY_FUNCTION "[mpi4py]"
#define CUT_FUNCTION "[cut]"
#define OPENMP_WAITING "[OpenMP threads waiting]"
/* After an object's name, where the process ended before its mappings were read. */
#define UNKNOWN_ADDRESS "+0x?"

enum code_owner {
	OWNER_USER,
	OWNER_PACKAGE,
	OWNER_PYTHON,
};

/* Identified by its object, name and file, and in Python also by its line. */
struct code_function {
	char *name;	    /* `OBJECT+0xOFFSET` for an address that has no symbol */
	const char *object; /* the file name alone; NULL for Python, [unknown] and [cut] */
	const char *file;   /* where it is declared, or NULL */
	int32_t line;	    /* or 0 */
	enum language language;
	/* By its object or name. Code from a compiler's headers or runtime is ROLE_SYSTEM. */
	enum role role;
	enum code_owner owner; /* of Python code; all other code has OWNER_USER */
	bool is_named;	       /* the name is a symbol's */
	bool is_interpreter;
};

/* A line in a function: the one that was running, or the one that made the call. */
struct code_frame {
	int32_t function;
	int32_t line;	  /* or 0 */
	const char *file; /* or NULL */
};

struct code_path {
	int32_t parent; /* below the path's own id */
	int32_t frame;
	/* The path that gets its self time: the innermost Python frame's, or else itself. */
	int32_t owner;
	int32_t application; /* see path_in_application */
	uint16_t depth;	     /* 1 for an outermost path */
	bool is_cut : 1;     /* it has a [cut] frame, so it is not complete */
	bool is_inlined : 1;
	bool is_in_library : 1; /* under a frame of MPI, a network library or a GPU driver */
};

struct code_paths {
	ARRAY(struct code_function) functions;
	ARRAY(struct code_frame) frames;
	ARRAY(struct code_path) paths;
	/* By the profile's ids, with 0 for 0. A location has its innermost function. */
	int32_t *path_of_node, *function_of_location;
};

struct code_paths code_paths_build(const struct profile *profile,
				   const struct libraries *libraries);
void code_paths_free(struct code_paths *tree);
enum code_owner code_owner_of_python(const char *file);

static inline const struct code_frame *path_frame(const struct code_paths *tree, int32_t path)
{
	return &tree->frames.items[tree->paths.items[path].frame];
}

static inline const struct code_function *path_function(const struct code_paths *tree, int32_t path)
{
	return &tree->functions.items[path_frame(tree, path)->function];
}

/*
 * The application's part of a path: up to its innermost Python frame, or else without the calls
 * into the C library, a language's runtime, MPI and the like. 0 if nothing is left.
 */
static inline int32_t path_in_application(const struct code_paths *tree, int32_t path)
{
	return tree->paths.items[path].application;
}
