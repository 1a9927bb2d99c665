#include "analysis/findings/files/decompression.h"

#include "analysis/code/user_code.h"
#include "analysis/facts/queries.h"
#include "base/clock.h"
#include "base/text.h"

#define DECOMPRESSING_PREFIXES                                                                     \
	NAME_LIST("inflate", "zng_inflate", "isal_inflate", "uncompress", "gzread", "gzgets",      \
		  "libdeflate_deflate_decompress", "libdeflate_gzip_decompress",                   \
		  "libdeflate_zlib_decompress", "ZSTD_decompress", "LZ4_decompress",               \
		  "LZ4F_decompress", "BZ2_bzDecompress", "BZ2_bzRead", "blosc_decompress",         \
		  "blosc2_decompress", "snappy::RawUncompress", "Java_java_util_zip_Inflater",     \
		  "compress/gzip.(*Reader)", "compress/flate.(*decompressor)")
#define PYTHON_READERS NAME_LIST("*/gzip.py", "*/bz2.py", "*/lzma.py", "*/_compression.py")
#define TOOLS NAME_LIST("gzip", "pigz", "bzip2", "pbzip2", "xz", "zstd", "lz4", "bgzip")

enum path_sign {
	SIGN_DECOMPRESSES = 1,
	SIGN_READS_HDF5 = 2,
	SIGN_FILTERS_HDF5 = 4, /* which compresses too, but not within a read */
};

static unsigned signs_of(const struct code_function *function)
{
	if (function->language == LANGUAGE_PYTHON)
		return text_has_any(function->name, NAME_LIST("read")) &&
				       text_matches_any(function->file, PYTHON_READERS)
			       ? SIGN_DECOMPRESSES
			       : 0;
	if (text_starts_with_any(function->name, NAME_LIST("H5Dread", "H5D__read")))
		return SIGN_READS_HDF5;
	if (text_starts_with(function->name, "H5Z_pipeline"))
		return SIGN_FILTERS_HDF5;
	return text_starts_with_any(function->name, DECOMPRESSING_PREFIXES) ? SIGN_DECOMPRESSES : 0;
}

static uint8_t *signs_by_path(const struct code_paths *tree)
{
	AUTO_FREE uint8_t *of_function = alloc_zeroed(tree->functions.count, sizeof(uint8_t));
	uint8_t *signs = alloc_zeroed(tree->paths.count, sizeof(*signs));

	for (size_t id = 1; id < tree->functions.count; id++)
		of_function[id] = signs_of(&tree->functions.items[id]);
	for (size_t path = 1; path < tree->paths.count; path++) {
		signs[path] = signs[tree->paths.items[path].parent] |
			      of_function[path_frame(tree, path)->function];
		if (signs[path] & SIGN_READS_HDF5 && signs[path] & SIGN_FILTERS_HDF5)
			signs[path] |= SIGN_DECOMPRESSES;
	}
	return signs;
}

/* These programs have their own decoders, and seldom any symbols. */
static bool is_decompressing_tool(const struct profile_process *process)
{
	if (!text_is_in(process->program, TOOLS))
		return false;
	words_each (word, &process->arguments)
		if (word == process->arguments.bytes
			    ? text_matches_any(basename(word), NAME_LIST("*cat", "un*", "?un*"))
			    : text_matches_any(word, NAME_LIST("-d*", "-[!-]*d*", "--decompress")))
			return true;
	return false;
}

static int compare_decompressors(const void *first, const void *second)
{
	const struct decompressor *a = first, *b = second;

	return ORDER(a->process, b->process) ?: ORDER(a->function, b->function);
}

static void add_samples(struct decompression *found, const struct profile *profile,
			const struct code_paths *tree)
{
	AUTO_FREE uint8_t *signs = signs_by_path(tree);
	/* By path: its user's frame plus 1, once that was looked for. */
	AUTO_FREE int32_t *frames = alloc_zeroed(tree->paths.count, sizeof(*frames));

	array_each (sample, &profile->call_tree.samples) {
		const struct profile_process *process = process_of(profile, sample->thread);
		int32_t path = tree->path_of_node[sample->node];

		if (sample->state != TIME_SAMPLED || sample->call == CALL_FILE ||
		    !(signs[path] & SIGN_DECOMPRESSES || is_decompressing_tool(process)))
			continue;
		frames[path] = frames[path] ?: user_frame_of(tree, path) + 1;

		const struct code_frame *frame = &tree->frames.items[frames[path] - 1];
		/* A decoder that is linked in passes for the user's code, and reads nothing. */
		bool is_decoder = signs_of(&tree->functions.items[frame->function]) ||
				  !(signs[path] & SIGN_DECOMPRESSES);

		array_push(&found->decompressors,
			   {process->id, is_decoder ? 0 : frame->function, seconds(sample->ns),
			    signs[path] & SIGN_READS_HDF5});
	}
}

struct decompression *decompression_find(const struct file_table *table)
{
	const struct profile *profile = table->profile;
	struct decompression *found = alloc_zeroed(1, sizeof(*found));
	size_t kept = 0;

	found->read_bytes = alloc_zeroed(profile->processes.count + 1, sizeof(double));
	array_each (thread, &profile->threads)
		found->read_bytes[thread->process] += thread->counters[COUNTER_READ_BYTES];
	if (table->callers.tree)
		add_samples(found, profile, table->callers.tree);
	array_sort(&found->decompressors, compare_decompressors);
	array_each (sample, &found->decompressors) {
		struct decompressor *sums = found->decompressors.items;

		if (kept && !compare_decompressors(&sums[kept - 1], sample)) {
			sums[kept - 1].time_s += sample->time_s;
			sums[kept - 1].is_hdf5 |= sample->is_hdf5;
		} else {
			sums[kept++] = *sample;
		}
	}
	found->decompressors.count = kept;
	return found;
}

void decompression_free(struct decompression *decompression)
{
	if (!decompression)
		return;
	array_free(&decompression->decompressors);
	free(decompression->read_bytes);
	free(decompression);
}

static bool may_read(const struct code_paths *tree, const sampled_caller_list *readers,
		     int32_t function)
{
	bool has_known = false;

	array_each (reader, readers) {
		if (tree->frames.items[reader->frame].function == function)
			return true;
		has_known |= reader->frame != 0;
	}
	return !has_known || !function;
}

struct decompressor decompression_of(const struct decompression *decompression,
				     const struct file_table *table, const struct profile_use *use,
				     double bytes)
{
	const struct decompressor *all = decompression->decompressors.items;
	size_t low = 0, count = decompression->decompressors.count;
	struct decompressor sum = {.process = use->process};
	sampled_caller_list readers = {0};

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (all[middle].process < use->process)
			low = middle + 1;
		else
			high = middle;
	}
	file_callers_collect(&table->callers, use, 1U << OPERATION_READ, &readers);
	for (; low < count && all[low].process == use->process; low++) {
		if (!may_read(table->callers.tree, &readers, all[low].function))
			continue;
		sum.time_s += all[low].time_s;
		sum.is_hdf5 |= all[low].is_hdf5;
	}
	array_free(&readers);
	sum.time_s *= fmin(bytes / fmax(decompression->read_bytes[use->process], 1), 1);
	return sum;
}
