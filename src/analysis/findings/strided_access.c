/* A loop that takes a few bytes from each cache line, over more data than a core keeps near it. */
#include "analysis/code/source_language.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/losses.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SHARE 0.2
#define FEWEST_STRIDED_SAMPLES 20
#define MOST_USED_BYTES (CACHE_LINE_BYTES / 4)
/* A shorter loop, as in a tile or a stencil, finds its lines in the first cache when it returns. */
#define FEWEST_STEPS 200
/* More than any core's own cache. Beyond it, a stride costs even where the shared cache holds all.
 */
#define LEAST_SPAN_BYTES (4 * MIB)
/* A smaller stride is more likely the size of a structure than that of a row. */
#define LEAST_ROW_BYTES 1024
/* Of the stalled time. The right order rarely saves less than half of this share. */
#define SAVED_SHARE 0.7
/* They copy strided data into blocks on purpose. */
#define TUNED_OBJECTS                                                                              \
	NAME_LIST("*blas*", "*blis*", "*lapack*", "libmkl*", "*fftw*", "*pocketfft*", "libarmpl*", \
		  "libsci*", "libdnnl*", "libjvm.*", "libc[.-]*")
#define NUMPY_OBJECTS NAME_LIST("_multiarray_umath*")

struct strided_loop {
	struct strided_loop_key {
		int32_t function, stride;
	} key;
	double samples, used_bytes;
	double counted, steps_left; /* the samples that know their steps, and the sum of those */
};

static bool is_wasteful(const struct diagnosis *job, const struct own_address *address)
{
	const struct profile_stride *stride = &address->row->stride;
	const struct code_function *function = address_function(job, address);

	return stride->bytes && stride->used_bytes <= MOST_USED_BYTES && address->row->location &&
	       !text_matches_any(function->object, TUNED_OBJECTS) && !function->is_interpreter &&
	       !text_starts_with(function->name, "runtime.");
}

static struct strided_loop *loop_of(struct map *loops, const struct diagnosis *job,
				    const struct profile_address_sample *row)
{
	return map_obtain(loops, &(struct strided_loop_key){
					 job->code->tree.function_of_location[row->location],
					 row->stride.bytes});
}

/* Whether each function's sampled data were mostly beyond the last cache. */
static double *votes_for_memory(const struct diagnosis *job)
{
	const struct code_paths *tree = &job->code->tree;
	double *votes = alloc_zeroed(tree->functions.count, sizeof(*votes));

	array_each (place, &job->memory->places)
		votes[tree->function_of_location[place->location]] +=
			place->is_beyond_cache ? 1 : -1;
	return votes;
}

static bool outruns_cache(const struct diagnosis *job, const struct strided_loop *loop,
			  const double *votes, double resident_bytes)
{
	const char *object = job->code->tree.functions.items[loop->key.function].object;
	bool is_in_memory = votes[loop->key.function] > 0;
	/* A sample falls, on average, in the middle of its loop. */
	double steps = 2 * loop->steps_left / loop->counted;

	if (resident_bytes < LEAST_SPAN_BYTES)
		return false;
	/* numpy cuts a long walk into short loops. */
	if (text_matches_any(object, NUMPY_OBJECTS))
		return is_in_memory || steps * loop->key.stride >= LEAST_SPAN_BYTES;
	if (loop->counted < loop->samples / 2)
		return is_in_memory;
	if (steps < FEWEST_STEPS)
		return false;
	/* Rows are taken to be as long as columns. */
	return is_in_memory || steps * (loop->key.stride == STRIDE_OF_ROWS
						? steps * loop->used_bytes / loop->samples
						: loop->key.stride) >=
				       LEAST_SPAN_BYTES;
}

static void mark_strided(const struct diagnosis *job, struct map *loops, bool *is_marked)
{
	AUTO_FREE double *votes = votes_for_memory(job);
	const struct own_address *addresses = job->addresses->items;

	for (size_t i = 0; i < job->addresses->count; i++) {
		const struct profile_address_sample *row = addresses[i].row;

		is_marked[i] = is_wasteful(job, &addresses[i]);
		if (!is_marked[i])
			continue;

		struct strided_loop *loop = loop_of(loops, job, row);

		loop->samples++;
		loop->used_bytes += row->stride.used_bytes;
		loop->counted += row->stride.steps_left > 0;
		loop->steps_left += row->stride.steps_left;
	}
	for (size_t i = 0; i < job->addresses->count; i++)
		is_marked[i] =
			is_marked[i] &&
			outruns_cache(
				job, loop_of(loops, job, addresses[i].row), votes,
				process_of(job->profile, addresses[i].row->thread)->resident_bytes);
}

static const char *advice_for(const struct code_paths *tree, int32_t path, int32_t stride)
{
	enum source_language language = source_language_of(tree, path);

	if (text_matches_any(path_function(tree, path)->object, NUMPY_OBJECTS))
		return "Work along the array's last axis (a[i, :] rather than a[:, i]), or store "
		       "it in "
		       "the other order once, with np.asfortranarray or np.ascontiguousarray(a.T).";
	if (stride != STRIDE_OF_ROWS && stride < LEAST_ROW_BYTES)
		return language == SOURCE_FORTRAN ? "Keep the component that the loop uses in an "
						    "array of its own, or, if "
						    "it walks a matrix, swap the loops so that the "
						    "first index is innermost."
						  : "Keep the field that the loop uses in an array "
						    "of its own (a struct of "
						    "arrays), or, if it walks a matrix, swap the "
						    "loops so that it goes "
						    "along the rows.";
	if (language == SOURCE_FORTRAN)
		return "Swap the loops so that the first index is innermost, since Fortran stores "
		       "columns together. For a transpose, work in tiles of 32 by 32.";
	if (language == SOURCE_C || stride == STRIDE_OF_ROWS)
		return "Swap the loops so that the last index is innermost, since rows are stored "
		       "together. For a transpose, work in tiles of 32 by 32.";
	return "Swap the loops so that the innermost one steps through neighbouring elements: the "
	       "last index in C and most languages, the first in Fortran, Julia and R.";
}

static bool strided_access_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	CLEANUP(map_clear) struct map loops = MAP_OF(struct strided_loop, key);
	AUTO_FREE bool *is_marked = alloc_zeroed(job->addresses->count + 1, sizeof(*is_marked));
	LOSSES(losses, job);

	mark_strided(job, &loops, is_marked);
	losses_add_addresses(&losses, is_marked);

	double wall_s = losses_wall_s(&losses);
	double share = fmin(wall_s / fingerprint_application_s(job->fingerprint), 1);

	if (!(share >= LEAST_SHARE))
		return false;

	int32_t path = losses_worst_path(&losses);
	struct strided_loop worst = {0};

	map_for_each (struct strided_loop, loop, &loops)
		if (loop->key.function == path_frame(tree, path)->function &&
		    loop->samples > worst.samples)
			worst = *loop;
	if (worst.samples < FEWEST_STRIDED_SAMPLES)
		return false;

	AUTO_FREE char *place = finding_place(out, tree, path);
	AUTO_FREE char *step =
		worst.key.stride == STRIDE_OF_ROWS
			? alloc_string("a stride of a whole row")
			: alloc_printf("a stride of %s bytes", COUNT_TEXT(worst.key.stride));

	out->summary = alloc_printf("A loop in %s has %s, so it uses only %.0f bytes of each "
				    "%d-byte cache line. Such accesses take %s of the run.",
				    place, step, worst.used_bytes / worst.samples, CACHE_LINE_BYTES,
				    SHARE_TEXT(share));
	out->advice = alloc_string(advice_for(tree, path, worst.key.stride));
	out->cost_s = SAVED_SHARE * wall_s;
	return true;
}

const struct finding_rule strided_access_rule = {
	.id = "strided-access",
	.detect = strided_access_detect,
	.explains = NAME_LIST("scalar-code", "narrow-vectors"),
};
