#include "analysis/code/call_sites.h"

#include <math.h>
#include <string.h>

#include "analysis/code/activities.h"
#include "analysis/code/function_names.h"
#include "base/text.h"
#include "base/text_index.h"

/* These libraries only translate calls from Fortran or C++, so the name may come further in. */
#define BINDINGS NAME_LIST("libmpi_", "libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx")
#define IN_BINDING (-1)

/* By function. A user's own routine may be named like an MPI call, so this alone decides nothing.
 */
static int32_t *name_mpi_functions(const struct code_paths *tree, text_list *names)
{
	int32_t *calls = alloc_zeroed(tree->functions.count, sizeof(*calls));
	AUTO_TEXT_INDEX struct text_index index = {0};

	text_list_add(names, "");
	text_list_add(names, UNKNOWN_MPI_FUNCTION);
	text_list_add(names, MPI4PY_FUNCTION);
	array_each (name, names)
		text_index_add(&index, *name);
	array_each (function, &tree->functions) {
		AUTO_FREE char *name = function->language == LANGUAGE_NATIVE
					       ? function_mpi_name(function->name)
					       : NULL;
		size_t call = name ? text_index_add(&index, name) : NO_MPI_CALL;

		if (call == names->count)
			text_list_add(names, name);
		calls[function - tree->functions.items] = call;
	}
	return calls;
}

static int32_t mpi_call_of(const struct code_function *function, int32_t named, int32_t outer)
{
	if (!outer && function_is_of_mpi4py(function))
		return MPI4PY_WORK;
	if ((outer > 0 && outer != MPI4PY_WORK) || function->role < ROLE_MPI)
		return outer;
	return named
		       ?: text_starts_with_any(function->object, BINDINGS) ? IN_BINDING
									   : UNKNOWN_MPI_CALL;
}

static bool is_system(const struct code_function *function)
{
	return function->role == ROLE_SYSTEM || function->role == ROLE_THREADING;
}

/* The C library's entry point has the name that users know. */
static bool is_internal(const struct code_paths *tree, int32_t path)
{
	const struct code_function *function = path_function(tree, path),
				   *parent = path_function(tree, tree->paths.items[path].parent);

	return is_system(function) && is_system(parent) && function->object && parent->object &&
	       !strcmp(function->object, parent->object);
}

static struct call_site site_of(const struct call_sites *sites, const int32_t *named, int32_t path)
{
	const struct code_paths *tree = sites->tree;
	const struct code_path *row = &tree->paths.items[path];
	const struct code_function *function = path_function(tree, path);
	struct call_site site = sites->by_path[row->parent];
	int32_t call = named[path_frame(tree, path)->function];

	/* In a static program, the Fortran binding looks like the application's own function. */
	if (call && !site.mpi_call && function->role >= ROLE_MPI && site.caller &&
	    named[path_frame(tree, site.caller)->function] == call)
		site.caller = sites->by_path[tree->paths.items[site.caller].parent].caller;
	site.mpi_call = mpi_call_of(function, call, site.mpi_call);
	if (row->application == path && function->is_named)
		return (struct call_site){path, 0, site.mpi_call};
	if (row->application == path)
		site.callee = site.caller ? path : 0;
	else if ((row->owner != path && !is_internal(tree, path)) ||
		 (row->parent && row->application == row->parent))
		site.callee = path;
	return site;
}

struct call_sites call_sites_find(const struct code_paths *tree)
{
	struct call_sites sites = {
		tree, .by_path = alloc_zeroed(tree->paths.count, sizeof(struct call_site))};
	AUTO_FREE int32_t *named = name_mpi_functions(tree, &sites.mpi_names);

	for (size_t path = 1; path < tree->paths.count; path++)
		sites.by_path[path] = site_of(&sites, named, path);
	for (size_t path = 1; path < tree->paths.count; path++)
		if (sites.by_path[path].mpi_call == IN_BINDING)
			sites.by_path[path].mpi_call = UNKNOWN_MPI_CALL;
	return sites;
}

void call_sites_free(struct call_sites *sites)
{
	free(sites->by_path);
	text_list_free(&sites->mpi_names);
}

void place_describe(const struct code_paths *tree, int32_t frame, struct fingerprint_place *out)
{
	const struct code_frame *place = &tree->frames.items[frame];
	const struct code_function *function = &tree->functions.items[place->function];

	text_set(&out->name, function->name);
	text_set(&out->object, function->object);
	text_set(&out->file, place->file);
	out->line = place->line ? (double)place->line : NAN;
}
