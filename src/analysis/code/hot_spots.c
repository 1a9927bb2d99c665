#include "analysis/code/hot_spots.h"

#include "analysis/code/tally.h"
#include "base/text.h"
#include "base/text_index.h"

#define LISTED_SPOTS 5
#define MOSTLY 0.5
#define OPENMP_OBJECTS NAME_LIST("libgomp", "libomp", "libiomp", "libnvomp", "libcraymp")
#define OPENMP_FUNCTIONS NAME_LIST("GOMP_", "gomp_", "__kmp")

struct path_context {
	int32_t library_caller; /* where the program entered the library that it is in, or 0 */
	bool is_under_openmp;
};

/* A spot is a function's id, the number of functions plus an MPI call's index, or `openmp_spot`. */
struct spot_finder {
	const struct code_profile *code;
	const struct code_paths *tree;
	const struct call_sites *sites;
	/* By function: itself, or one for all of an object's unnamed addresses. */
	int32_t *stand_ins;
	struct path_context *contexts; /* by path */
	size_t openmp_spot;
};

static bool is_unnamed_code(const struct code_function *function)
{
	return !function->is_named && function->object && !strstr(function->name, UNKNOWN_ADDRESS);
}

static int32_t *find_stand_ins(const struct code_paths *tree)
{
	int32_t *stand_ins = alloc_zeroed(tree->functions.count, sizeof(*stand_ins));
	AUTO_FREE int32_t *of_object = alloc_zeroed(tree->functions.count, sizeof(*of_object));
	AUTO_TEXT_INDEX struct text_index objects = {0};

	for (int32_t id = 0; id < (int32_t)tree->functions.count; id++) {
		const struct code_function *function = &tree->functions.items[id];

		stand_ins[id] = id;
		if (!is_unnamed_code(function))
			continue;

		int32_t *first = &of_object[text_index_add(&objects, function->object)];

		stand_ins[id] = *first = *first ?: id;
	}
	return stand_ins;
}

static int32_t stand_in(const struct spot_finder *finder, int32_t path)
{
	return finder->stand_ins[path_frame(finder->tree, path)->function];
}

/* The path whose function is the spot, unless that is an MPI call. */
static int32_t spot_path(const struct spot_finder *finder, int32_t path)
{
	int32_t caller = finder->sites->by_path[path].caller;

	return caller ?: path_in_application(finder->tree, path) ?: path;
}

static size_t spot_of(const struct spot_finder *finder, int32_t path)
{
	int32_t call = finder->sites->by_path[path].mpi_call;

	/* A region's body is the application's, so a worker without its frames has no work. */
	if (!call && finder->contexts[path].is_under_openmp &&
	    !path_in_application(finder->tree, path))
		return finder->openmp_spot;
	return call ? finder->tree->functions.count + call
		    : (size_t)stand_in(finder, spot_path(finder, path));
}

static bool is_in_same_object(const struct code_function *function,
			      const struct code_function *other)
{
	return function->object && other->object && !strcmp(function->object, other->object);
}

static bool is_in_same_library(const struct code_function *function,
			       const struct code_function *other)
{
	return function->language == LANGUAGE_PYTHON ? other->owner != OWNER_USER
						     : is_in_same_object(function, other);
}

static int32_t library_caller(const struct call_sites *sites, const struct path_context *contexts,
			      int32_t path)
{
	const struct code_paths *tree = sites->tree;
	const struct code_function *function = path_function(tree, path);
	int32_t caller = sites->by_path[tree->paths.items[path].parent].caller;

	if (function->owner == OWNER_USER && !text_has_any(function->object, NAME_LIST(".so")))
		return 0;
	if (is_in_same_library(function, path_function(tree, caller)))
		return contexts[caller].library_caller;
	/* Everything is called from main, so only a line in it tells anything. */
	return path_frame(tree, caller)->line ||
			       strcmp(path_function(tree, caller)->name, "main") != 0
		       ? caller
		       : 0;
}

static bool is_openmp(const struct code_function *function)
{
	return function->role == ROLE_THREADING &&
	       (text_starts_with_any(function->object, OPENMP_OBJECTS) ||
		text_starts_with_any(function->name, OPENMP_FUNCTIONS));
}

static struct path_context *find_contexts(const struct call_sites *sites)
{
	const struct code_paths *tree = sites->tree;
	struct path_context *contexts = alloc_zeroed(tree->paths.count, sizeof(*contexts));

	for (int32_t path = 1; path < (int32_t)tree->paths.count; path++)
		contexts[path] = (struct path_context){
			library_caller(sites, contexts, path),
			contexts[tree->paths.items[path].parent].is_under_openmp ||
				is_openmp(path_function(tree, path))};
	return contexts;
}

static void describe_function(const struct code_function *function, char **name, char **object)
{
	text_set(name, is_unnamed_code(function) ? function->object : function->name);
	text_set(object, function->object);
}

/* The line of the function that has the most time, if that function has most of the spot's. */
static void describe_caller(const struct spot_finder *finder, struct tally *frames, double spot_s,
			    struct fingerprint_place *out)
{
	const struct code_paths *tree = finder->tree;
	TALLY(functions, tree->functions.count);

	for (size_t frame = 1; frame < frames->count; frame++)
		functions.seconds[tree->frames.items[frame].function] += frames->seconds[frame];

	struct tally_entry caller = tally_take_largest(&functions);

	if (caller.seconds < MOSTLY * spot_s)
		return;
	for (size_t frame = 0; frame < frames->count; frame++)
		frames->seconds[frame] *= tree->frames.items[frame].function == caller.id;
	place_describe(tree, tally_take_largest(frames).id, out);
	out->share = caller.seconds / finder->code->total_s;
}

static void describe_callee(const struct spot_finder *finder, struct tally *functions,
			    double spot_s, struct fingerprint_place *out)
{
	functions->seconds[0] = 0;

	struct tally_entry callee = tally_take_largest(functions);

	if (callee.seconds < MOSTLY * spot_s)
		return;
	describe_function(&finder->tree->functions.items[callee.id], &out->name, &out->object);
	out->share = callee.seconds / finder->code->total_s;
}

static void describe_spot(const struct spot_finder *finder, struct tally_entry spot,
			  struct fingerprint_hot_spot *out)
{
	const struct code_paths *tree = finder->tree;
	bool is_mpi = (size_t)spot.id >= tree->functions.count;
	TALLY(lines, tree->frames.count);
	TALLY(callers, tree->frames.count);
	TALLY(callees, tree->functions.count);
	double interpreted_s = 0;

	array_each (time, &finder->code->times) {
		const struct call_site *site = &finder->sites->by_path[time->path];

		if (spot_of(finder, time->path) != (size_t)spot.id)
			continue;

		int32_t caller =
			is_mpi ? site->caller : finder->contexts[site->caller].library_caller;

		lines.seconds[tree->paths.items[spot_path(finder, time->path)].frame] +=
			time->seconds;
		callers.seconds[tree->paths.items[caller].frame] += time->seconds;
		callees.seconds[time->is_interpreted ? 0 : stand_in(finder, site->callee)] +=
			time->seconds;
		interpreted_s += time->is_interpreted ? time->seconds : 0;
	}
	out->share = spot.seconds / finder->code->total_s;
	out->interpreted_share = interpreted_s / finder->code->total_s;
	if ((size_t)spot.id == finder->openmp_spot) {
		text_set(&out->name, OPENMP_WAITING);
		return;
	}
	describe_caller(finder, &callers, spot.seconds, &out->caller);
	if (is_mpi) {
		text_set(&out->name,
			 finder->sites->mpi_names.items[spot.id - tree->functions.count]);
		return;
	}

	const struct code_frame *busiest = &tree->frames.items[tally_take_largest(&lines).id];

	describe_function(&tree->functions.items[spot.id], &out->name, &out->object);
	text_set(&out->file, busiest->file);
	out->line = busiest->line ? (double)busiest->line : NAN;
	/* Unnamed code of its own object would add nothing to its name. */
	for (size_t id = 0; id < callees.count; id++)
		if (!tree->functions.items[id].is_named &&
		    is_in_same_object(&tree->functions.items[id], &tree->functions.items[spot.id]))
			callees.seconds[id] = 0;
	describe_callee(finder, &callees, spot.seconds, &out->callee);
}

struct fingerprint_hot_spot_list hot_spots_list(const struct code_profile *code,
						const struct call_sites *sites)
{
	AUTO_FREE int32_t *stand_ins = find_stand_ins(&code->tree);
	AUTO_FREE struct path_context *contexts = find_contexts(sites);
	struct spot_finder finder = {code,     &code->tree,
				     sites,    stand_ins,
				     contexts, code->tree.functions.count + sites->mpi_names.count};
	struct fingerprint_hot_spot_list rows = {0};
	TALLY(spots, finder.openmp_spot + 1);

	array_each (time, &code->times)
		spots.seconds[spot_of(&finder, time->path)] += time->seconds;
	for (struct tally_entry spot;
	     rows.count < LISTED_SPOTS && (spot = tally_take_largest(&spots)).id != NOTHING_LEFT;)
		describe_spot(&finder, spot, schema_append(fingerprint_hot_spot, &rows));
	return rows;
}
