/*
 * What a language's runtime is doing in each call stack. It is told from the profile's own nodes,
 * because the tree of paths leaves the Python interpreter's frames out.
 */
#pragma once

#include "analysis/code/paths.h"

enum activity {
	ACTIVITY_OTHER,
	ACTIVITY_STARTING,   /* Python imports modules, or shuts down */
	ACTIVITY_EVALUATING, /* in the evaluator of Python or R itself, not in what that calls */
	ACTIVITY_GIL_WAIT,   /* or hands it over */
	ACTIVITY_PICKLING,   /* for mpi4py */
	ACTIVITY_COLLECTING,
	ACTIVITY_COLLECTING_YOUNG,	/* V8's scavenger */
	ACTIVITY_COLLECTING_ON_REQUEST, /* the program asked for it */
	ACTIVITY_COLLECTING_BESIDE,	/* Go's background workers, while the program runs on */
	ACTIVITY_COUNT,
};

/* An enum activity for each node, by id. The caller frees it. */
uint8_t *activities_find(const struct profile *profile, const struct code_paths *tree);

bool function_is_of_r(const struct code_function *function);
bool function_is_of_mpi4py(const struct code_function *function);

static inline const struct code_function *
function_of_node(const struct profile *profile, const struct code_paths *tree, int32_t node)
{
	int32_t location = node ? profile->call_tree.nodes.items[node - 1].location : 0;

	return &tree->functions.items[node ? tree->function_of_location[location] : 0];
}
