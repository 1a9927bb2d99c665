#include "analysis/code/activities.h"

#include "analysis/code/user_code.h"
#include "base/text.h"

/* What a function's name, or its place in the stacks, says about it. */
enum trait {
	TRAIT_NONE,
	TRAIT_STARTS,
	TRAIT_IS_USERS, /* Python code that is neither the standard library's nor a package's */
	TRAIT_EVALUATES,
	TRAIT_EVALUATES_CALL,
	TRAIT_MAY_COLLECT, /* what it calls, other than by an exported name, is the collector */
	TRAIT_COLLECTS,
	TRAIT_COLLECTS_YOUNG,
	TRAIT_REQUESTS_COLLECTION,
	TRAIT_COLLECTS_BESIDE,
	TRAIT_USES_CONDITION,
	TRAIT_CALLS_OBJECT,
	TRAIT_IS_MPI4PY,
};

struct named_trait {
	enum trait trait;
	const char *const *patterns; /* NULL ends a table */
};

static const struct named_trait of_python[] = {
	{TRAIT_STARTS, NAME_LIST("Py_FinalizeEx", "Py_Initialize*")},
	{TRAIT_EVALUATES, NAME_LIST("_PyEval_EvalFrameDefault*", "_TAIL_CALL_*")},
	{TRAIT_MAY_COLLECT, NAME_LIST("_PyObject_GC_New", "_PyObject_GC_NewVar", "PyGC_Collect",
				      "_PyObject_GC_Malloc", "_Py_HandlePending")},
	{TRAIT_REQUESTS_COLLECTION, NAME_LIST("gc_collect", "gc_collect.*", "gc_collect_impl*")},
	{TRAIT_COLLECTS, NAME_LIST("gc_collect_*", "_PyGC_Collect*", "_Py_RunGC", "collect",
				   "collect.*", "collect_generations*", "collect_with_callback*")},
	{TRAIT_CALLS_OBJECT, NAME_LIST("PyObject_Call*", "PyObject_Vectorcall*", "cfunction_*",
				       "_PyObject_*Call*", "_PyObject_Vectorcall*", "_pickle_*")},
	{0},
};

static const struct named_trait of_r[] = {
	{TRAIT_EVALUATES_CALL, NAME_LIST("Rf_applyClosure", "applyClosure*")},
	{TRAIT_EVALUATES, NAME_LIST("Rf_eval", "bcEval*", "R_forceAndCall", "R_execClosure",
				    "Rf_findVar*", "Rf_findFun*", "Rf_defineVar", "Rf_matchArgs*")},
	{TRAIT_MAY_COLLECT, NAME_LIST("Rf_cons", "Rf_allocVector3", "Rf_allocSExp")},
	{TRAIT_REQUESTS_COLLECTION, NAME_LIST("R_gc")},
	{TRAIT_COLLECTS, NAME_LIST("R_gc_internal", "RunGenCollect")},
	{0},
};

/* These are operations of the VM thread, during which the program stands still. */
static const struct named_trait of_java[] = {
	{TRAIT_REQUESTS_COLLECTION,
	 NAME_LIST("VM_Parallel*SystemGC::doit", "VM_ParallelGCCollect::doit",
		   "VM_G1CollectFull::doit", "VM_GenCollectFull::doit",
		   "VM_SerialGCCollect::doit")},
	{TRAIT_COLLECTS, NAME_LIST("VM_Parallel*::doit", "VM_G1*::doit", "VM_GenCollect*::doit",
				   "VM_Serial*::doit")},
	{0},
};

static const struct named_trait of_v8[] = {
	{TRAIT_COLLECTS_YOUNG, NAME_LIST("v8::internal::Heap::Scavenge*",
					 "v8::internal::ScavengerCollector::CollectGarbage*")},
	{TRAIT_COLLECTS,
	 NAME_LIST("v8::internal::Heap::CollectGarbage*", "v8::internal::IncrementalMarking::*")},
	{0},
};

static const struct named_trait of_go[] = {
	{TRAIT_COLLECTS_BESIDE,
	 NAME_LIST("runtime.gcBgMarkWorker*", "runtime.bgsweep", "runtime.bgscavenge")},
	{TRAIT_COLLECTS, NAME_LIST("runtime.gcAssistAlloc*", "runtime.gcWriteBarrier*",
				   "runtime.wbBufFlush*", "runtime.gcStart*", "runtime.gcMark*",
				   "runtime.gcmarknewobject", "runtime.*[sS]weep*")},
	{0},
};

bool function_is_of_r(const struct code_function *function)
{
	/* R is built with a shared library, or as one program. */
	return text_is_in(function->object, NAME_LIST("libR.so", "R"));
}

bool function_is_of_mpi4py(const struct code_function *function)
{
	return function->role == ROLE_COMMUNICATION &&
	       text_starts_with_any(function->object, NAME_LIST(MPI4PY_PREFIX));
}

static const struct named_trait *table_for(const struct code_function *function)
{
	if (function->is_interpreter)
		return of_python;
	if (function_is_of_r(function))
		return of_r;
	if (text_starts_with(function->name, "VM_"))
		return of_java;
	if (text_starts_with(function->name, "v8::internal::"))
		return of_v8;
	return text_starts_with(function->name, "runtime.") ? of_go : NULL;
}

static enum trait trait_by_name(const struct code_function *function)
{
	if (function->language == LANGUAGE_PYTHON)
		return text_has_any(function->file, NAME_LIST("importlib._bootstrap"))
			       ? TRAIT_STARTS
		       : function_is_users_python(function) ? TRAIT_IS_USERS
							    : TRAIT_NONE;
	if (function_is_of_mpi4py(function))
		return TRAIT_IS_MPI4PY;
	if (function->role &&
	    text_has_any(function->name, NAME_LIST("pthread_cond_timedwait", "pthread_cond_signal",
						   "pthread_mutex_")))
		return TRAIT_USES_CONDITION;
	for (const struct named_trait *row = table_for(function); row && row->patterns; row++)
		if (text_matches_any(function->name, row->patterns))
			return row->trait;
	return TRAIT_NONE;
}

struct activity_finder {
	const struct profile *profile;
	const struct code_paths *tree;
	uint8_t *traits; /* by function */
};

static const struct code_function *function_at(const struct activity_finder *finder, int32_t node)
{
	return function_of_node(finder->profile, finder->tree, node);
}

static uint8_t *trait_at(const struct activity_finder *finder, int32_t node)
{
	return &finder->traits[function_at(finder, node) - finder->tree->functions.items];
}

static int32_t parent_of(const struct activity_finder *finder, int32_t node)
{
	return node ? finder->profile->call_tree.nodes.items[node - 1].parent : 0;
}

/*
 * A distribution strips its Python and R, which leaves only the exported names. The collector and
 * R's bytecode loop are then known by their neighbours, and from there on in every stack.
 */
static void learn_unnamed(const struct activity_finder *finder, int32_t node)
{
	const struct code_function *function = function_at(finder, node);
	int32_t parent = parent_of(finder, node);
	const struct code_function *caller = function_at(finder, parent);
	enum trait of_caller = *trait_at(finder, parent), trait = *trait_at(finder, node);
	bool is_r = function_is_of_r(function) && function_is_of_r(caller);

	if (!function->is_named && of_caller == TRAIT_MAY_COLLECT &&
	    (is_r || (function->is_interpreter && caller->is_interpreter)))
		*trait_at(finder, node) = TRAIT_COLLECTS;
	if (is_r && !caller->is_named && !of_caller && trait == TRAIT_EVALUATES_CALL)
		*trait_at(finder, parent) = TRAIT_EVALUATES;
}

static bool is_python(const struct code_function *function)
{
	return function->is_interpreter || function->language == LANGUAGE_PYTHON;
}

/* What the callers have begun goes on in the node, unless it is one of these. */
static enum activity inherited(const struct activity_finder *finder, int32_t node,
			       enum activity above)
{
	const struct code_function *function = function_at(finder, node);

	if (above == ACTIVITY_STARTING)
		return *trait_at(finder, node) == TRAIT_IS_USERS ? ACTIVITY_OTHER : above;
	if (above == ACTIVITY_PICKLING)
		return function->role >= ROLE_MPI ? ACTIVITY_OTHER : above;
	return above == ACTIVITY_EVALUATING || function->language == LANGUAGE_PYTHON
		       ? ACTIVITY_OTHER
		       : above;
}

static enum activity activity_at(const struct activity_finder *finder, int32_t node,
				 enum activity above)
{
	const struct code_function *function = function_at(finder, node);
	int32_t parent = parent_of(finder, node);
	enum activity activity = inherited(finder, node, above);
	enum trait trait = *trait_at(finder, node);

	if (trait == TRAIT_STARTS || activity == ACTIVITY_STARTING)
		return ACTIVITY_STARTING;
	/* On Linux, Python's other locks are semaphores. */
	if (trait == TRAIT_USES_CONDITION && is_python(function_at(finder, parent)))
		return ACTIVITY_GIL_WAIT;
	if (trait == TRAIT_COLLECTS_YOUNG)
		return ACTIVITY_COLLECTING_YOUNG;
	if (activity)
		return activity;
	/* For a buffer, mpi4py only calls functions of Python's C interface, which have names. */
	if (*trait_at(finder, parent) == TRAIT_IS_MPI4PY &&
	    (trait == TRAIT_CALLS_OBJECT || (function->is_interpreter && !function->is_named) ||
	     text_starts_with_any(function->object, NAME_LIST("_pickle."))))
		return ACTIVITY_PICKLING;
	switch (trait) {
	case TRAIT_COLLECTS:
		return ACTIVITY_COLLECTING;
	case TRAIT_REQUESTS_COLLECTION:
		return ACTIVITY_COLLECTING_ON_REQUEST;
	case TRAIT_COLLECTS_BESIDE:
		return ACTIVITY_COLLECTING_BESIDE;
	case TRAIT_EVALUATES:
	case TRAIT_EVALUATES_CALL:
		return ACTIVITY_EVALUATING;
	default:
		return function->language == LANGUAGE_PYTHON ? ACTIVITY_EVALUATING : ACTIVITY_OTHER;
	}
}

uint8_t *activities_find(const struct profile *profile, const struct code_paths *tree)
{
	size_t count = profile->call_tree.nodes.count;
	AUTO_FREE uint8_t *traits = alloc_zeroed(tree->functions.count, sizeof(*traits));
	uint8_t *activities = alloc_zeroed(count + 1, sizeof(*activities));
	const struct activity_finder finder = {profile, tree, traits};

	for (size_t id = 1; id < tree->functions.count; id++)
		traits[id] = trait_by_name(&tree->functions.items[id]);
	for (size_t node = 1; node <= count; node++)
		learn_unnamed(&finder, node);
	for (size_t node = 1; node <= count; node++)
		activities[node] = activity_at(&finder, node, activities[parent_of(&finder, node)]);
	return activities;
}
