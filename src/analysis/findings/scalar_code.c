/*
 * Most scalar code is scalar for good reason. So this needs a loop over arrays that fit in cache,
 * in a binary of the user's own that was built without regard to the processor.
 */
#include <string.h>

#include "analysis/findings/culprits.h"
#include "base/text.h"
#include "base/units.h"

/* Of the job's CPU time, in one binary. */
#define LEAST_SCALAR 0.65
#define LEAST_COMPUTE 0.7
/* Of the binary's scalar time. More shows that the compiler has vectorized what it could. */
#define MOST_VECTOR 0.1
/* Of the same. More shows that its loops call libm or rand, which keeps them scalar. */
#define MOST_CALLED 0.05
/* A chain of dependent operations uses only registers, its constants and the stack. */
#define FEWEST_PAGES 6
#define PREBUILT                                                                                   \
	NAME_LIST("/usr/bin/*", "/usr/sbin/*", "/usr/lib*", "/bin/*", "/lib*/*", "/nix/store/*",   \
		  "/gnu/store/*", "/cvmfs/*", "*/site-packages/*", "*/dist-packages/*",            \
		  "*conda*/*", "*mamba*/*", "*/miniforge*/*", "*/envs/*", "*/opt/spack/*",         \
		  "*/easybuild/*", "*/libm[.-]*")
#define RANDOM_NUMBERS NAME_LIST("rand", "rand_r", "*random", "*random_r*", "*rand48*")
/* A build for the oldest x86-64 processors has none of these. */
#define TUNED_SETS NAME_LIST("avx*", "fma")

static bool is_tuned(const struct fingerprint *fingerprint)
{
	array_each (set, &fingerprint->cpu.instruction_sets)
		if (text_matches_any(*set, TUNED_SETS))
			return true;
	return false;
}

/* Code that is compiled at run time has no path. */
static bool can_gain_from_rebuild(const struct fingerprint_object *binary)
{
	return text_starts_with(binary->path, "/") && !text_matches_any(binary->path, PREBUILT) &&
	       binary->share * binary->scalar_s / binary->cpu_s >= LEAST_SCALAR &&
	       !(binary->vector_s > MOST_VECTOR * binary->scalar_s);
}

/* The fingerprint has its name as valid UTF-8, and the tree as it was. */
static const char *object_in_tree(const struct code_paths *tree, const char *name)
{
	array_each (function, &tree->functions) {
		AUTO_FREE char *valid = function->object ? text_valid(function->object) : NULL;

		if (valid && !strcmp(valid, name))
			return function->object;
	}
	return name;
}

/* Only one thread's samples count, since each has a stack of its own. */
static bool walks_arrays(const struct diagnosis *job, const char *object)
{
	const struct code_paths *tree = &job->code->tree;
	uint64_t pages[FEWEST_PAGES] = {0};
	size_t count = 0;
	int64_t thread = 0;

	array_each (address, job->addresses) {
		const struct profile_address_sample *row = address->row;
		const struct code_function *function =
			&tree->functions.items[tree->function_of_location[row->location]];
		size_t known = 0;

		if (!row->pages[0] || address_is_unknown(address) ||
		    !text_is_in(function->object, NAME_LIST(object)))
			continue;
		while (known < count && pages[known] != row->pages[0])
			known++;
		thread = thread ?: row->thread;
		if (known == count && row->thread == thread)
			pages[count++] = row->pages[0];
		if (count == FEWEST_PAGES)
			return true;
	}
	return false;
}

static double called_s(const struct code_profile *code)
{
	double sum_s = 0;

	array_each (time, &code->times) {
		const struct code_function *leaf = path_function(&code->tree, time->path);

		if (text_matches_any(leaf->object ?: "", NAME_LIST("libm[.-]*")) ||
		    text_matches_any(leaf->name, RANDOM_NUMBERS))
			sum_s += time->seconds;
	}
	return sum_s;
}

static double if_scalar(const struct code_time *time, const void *context __attribute__((unused)))
{
	return time->work == WORK_SCALAR && time->role == ROLE_APPLICATION;
}

/* What vectors would save depends on the algorithm, so this has no cost. */
static bool scalar_code_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	const struct fingerprint_object *binary = NULL;
	double running = 1 - fmax(fingerprint->budget[PART_CPU_WAIT], 0);

	array_each (object, &fingerprint->cpu.objects)
		if (can_gain_from_rebuild(object))
			binary = object;
	if (!binary || !(fingerprint->budget[PART_COMPUTE] >= LEAST_COMPUTE * running) ||
	    is_tuned(fingerprint) || job->code->absence ||
	    called_s(job->code) > MOST_CALLED * binary->scalar_s ||
	    !walks_arrays(job, object_in_tree(&job->code->tree, basename(binary->path))))
		return false;

	AUTO_FREE char *name = finding_name(out, NAMED_PROGRAM, basename(binary->path));

	culprits_add(out, job->code, if_scalar, NULL);
	out->summary =
		alloc_printf("%s of the compute time is scalar floating point, mostly in %s.",
			     SHARE_TEXT(fingerprint->cpu.scalar_share), name);
	out->advice = alloc_string("Compile it with -O3 -march=native. A loop that adds up a sum "
				   "also needs -ffast-math, which changes the rounding.");
	return true;
}

const struct finding_rule scalar_code_rule = {
	.id = "scalar-code", .detect = scalar_code_detect, .is_hint = true};
