#include "model/merge/merge.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/merge/clocks.h"
#include "model/merge/facts.h"
#include "model/merge/rows.h"

#define MIN_BINS 16
#define MAX_THREAD_BINS 262144
/* A process's address samples cannot be thinned, so beyond this only some inputs keep theirs. */
#define MAX_TOUCHES 262144
#define MAX_SPAN_NS (3650LL * 86400 * SECOND_NS)

struct merging {
	piece_list *pieces;
	int node_count;
	struct merged_rows rows;
	struct merged_readings readings;
	double series[SERIES_COUNT][PROFILE_MAX_BINS];
	double (*node_memory)[PROFILE_MAX_BINS], script_memory[PROFILE_MAX_BINS];
	ARRAY(struct profile_part) parts;
};

/* A script's node comes first, and gives the clock. */
static int compare_pieces(const void *first, const void *second)
{
	const struct piece *a = first, *b = second;

	return ORDER(piece_is_script(b), piece_is_script(a)) ?: strverscmp(a->node_name, b->node_name) ?: ORDER(a->started_ns, b->started_ns);
}

static bool encloses(const struct piece *outer, const struct piece *inner)
{
	return outer != inner && outer->started_ns <= inner->started_ns &&
	       inner->started_ns - outer->started_ns < outer->head->wall_ns &&
	       !strcmp(outer->node_name, inner->node_name);
}

static bool runs_beside_step(const struct piece *piece, const piece_list *pieces)
{
	for (const struct piece *other = piece;
	     other > pieces->items && !strcmp(other[-1].node_name, piece->node_name); other--)
		if (!piece_is_script(other - 1) && encloses(other - 1, piece))
			return true;
	return false;
}

static bool is_enclosed(const struct piece *piece, const piece_list *pieces)
{
	return encloses(pieces->items, piece) || runs_beside_step(piece, pieces);
}

/* A nested recording adds nothing, since the enclosing one has all of its records. */
static bool adds_anything(const struct piece *piece, const void *context)
{
	const piece_list *pieces = context;

	if (piece > pieces->items && !compare_pieces(piece - 1, piece))
		return false;
	return !(profile_number(piece->head, "nested") > 0) || !is_enclosed(piece, pieces);
}

static int number_nodes(piece_list *pieces)
{
	AUTO_TEXT_INDEX struct text_index nodes = {0}, kernels = {0};

	array_each (piece, pieces) {
		piece->node = text_index_add(&nodes, piece->node_name);
		piece->kernel = text_index_add(&kernels, profile_text(piece->head, "boot_id")
								 ?: piece->node_name);
	}
	return nodes.count;
}

static void choose_touches(piece_list *pieces)
{
	double all = 0, seen = 0, kept = 0;

	array_each (piece, pieces)
		all += piece->touches;
	array_each (piece, pieces) {
		piece->keeps_touches = kept <= seen * MAX_TOUCHES / fmax(all, 1);
		seen += piece->touches;
		kept += piece->keeps_touches ? piece->touches : 0;
	}
}

static bool lay_out_time(struct merging *merging, struct profile_writer *writer,
			 struct error *error)
{
	const struct piece *first = merging->pieces->items;
	int64_t wall_ns = 0, bin_ns = 1, bins = PROFILE_MAX_BINS;
	double threads = 0;

	array_each (piece, merging->pieces)
		if (piece->started_ns - piece->clock_lead_ns <
		    first->started_ns - first->clock_lead_ns)
			first = piece;
	array_each (piece, merging->pieces) {
		piece->offset_ns = piece->started_ns - first->started_ns -
				   (piece->clock_lead_ns - first->clock_lead_ns);
		if ((double)piece->offset_ns + piece->head->wall_ns > MAX_SPAN_NS) {
			error_set(error, "cannot merge '%s' with '%s': they are years apart",
				  piece->path, first->path);
			return error_remedy(error, "Name the profiles of one job.");
		}
		wall_ns = MAX(wall_ns, piece->offset_ns + piece->head->wall_ns);
		bin_ns = MAX(bin_ns, piece->head->bin_ns);
		threads += MIN(piece->threads, MAX_THREAD_BINS / PROFILE_MAX_BINS);
	}
	while (bins > MIN_BINS && bins * threads > MAX_THREAD_BINS)
		bins /= 2;
	while (wall_ns / bin_ns >= bins)
		bin_ns *= 2;

	int64_t started_ns = first->started_ns - first->clock_lead_ns;

	profile_put_start(writer, started_ns);
	profile_put_number(writer, "wall_ns", wall_ns);
	profile_put_number(writer, "bin_ns", bin_ns);
	rows_init(&merging->rows, writer, bin_ns, wall_ns);
	return true;
}

/* Memory is noted when it changes, and lasts until the next note. */
static void add_series(struct merging *merging, const struct piece *piece,
		       const struct profile *profile)
{
	double memory[PROFILE_MAX_BINS] = {0}, level = 0;

	for (int from = 0; from < profile->bins; from++) {
		int bin = rows_bin(&merging->rows, piece, profile, from);

		for (int series = SERIES_MEMORY + 1; series < SERIES_COUNT; series++)
			merging->series[series][bin] += fmax(profile->series[series][from], 0);
		level = profile->series[SERIES_MEMORY][from] >= 0
				? profile->series[SERIES_MEMORY][from]
				: level;
		memory[bin] = fmax(memory[bin], level);
	}

	bool adds = runs_beside_step(piece, merging->pieces);

	for (int bin = 0; bin < PROFILE_MAX_BINS; bin++) {
		double *node = &merging->node_memory[piece->node][bin], before = *node;
		double beside = piece->node ? 0 : merging->script_memory[bin];

		/* Steps that follow one another may share a bin, and did not share the memory. */
		*node = adds ? before + memory[bin] : fmax(before, beside + memory[bin]);
		merging->series[SERIES_MEMORY][bin] += *node - before;
	}
	if (piece == merging->pieces->items && piece_is_script(piece))
		memcpy(merging->script_memory, memory, sizeof(memory));
}

static bool add_piece(struct merging *merging, const struct piece *piece, struct error *error)
{
	CLEANUP(trace_close)
	struct trace *trace = trace_open(piece->path, piece->keeps_touches, error);

	if (!trace)
		return false;
	array_push(&merging->parts, {.node_name = (char *)piece->node_name,
				     .step = (char *)profile_text(piece->head, "step"),
				     .node = piece->node,
				     .kernel = piece->kernel,
				     .first_process = merging->rows.processes + 1,
				     .first_name = merging->rows.names + 1,
				     .clock_lead_ns = piece->clock_lead_ns,
				     .has_touches = piece->keeps_touches});
	facts_add_readings(&merging->readings, trace_profile(trace), piece->node_name,
			   is_enclosed(piece, merging->pieces));
	add_series(merging, piece, trace_profile(trace));
	return rows_copy(&merging->rows, trace, piece, error);
}

static void store_sums(struct merging *merging, struct profile_writer *writer)
{
	for (int series = 0; series < SERIES_COUNT; series++)
		for (int bin = 0; bin <= merging->rows.wall_ns / merging->rows.bin_ns; bin++)
			profile_put_series(writer, series, bin, merging->series[series][bin]);
	array_each (part, &merging->parts) {
		for (int bin = 0; bin < PROFILE_MAX_BINS; bin++)
			part->node_peak_bytes =
				fmax(part->node_peak_bytes, merging->node_memory[part->node][bin]);
		profile_put_part(writer, part - merging->parts.items + 1, part);
	}
	facts_store_readings(writer, &merging->readings);
	facts_merge(writer, merging->pieces, merging->node_count);
}

static bool write_merged(struct merging *merging, struct profile_writer *writer,
			 struct error *error)
{
	bool is_sound = lay_out_time(merging, writer, error);

	if (!is_sound)
		return false;
	array_each (piece, merging->pieces)
		is_sound = is_sound && add_piece(merging, piece, error);
	rows_finish(&merging->rows);
	store_sums(merging, writer);
	return is_sound && profile_commit(writer, 0, error);
}

bool merge_pieces(piece_list *pieces, const char *path, const char *name, struct error *error)
{
	static const struct user self;

	array_each (piece, pieces) {
		if (!piece_is_merged(piece))
			continue;
		error_set(error, "cannot merge '%s', which is merged already", piece->path);
		return error_remedy(error, "Name the profiles that it was made from.");
	}
	array_sort(pieces, compare_pieces);
	pieces_keep_if(pieces, adds_anything, pieces);

	struct merging merging = {.pieces = pieces, .node_count = number_nodes(pieces)};
	struct profile_writer *writer = profile_create(path, name, &self, error);

	merging.node_memory = alloc_zeroed(merging.node_count, sizeof(*merging.node_memory));
	clocks_compare(pieces, merging.node_count);
	choose_touches(pieces);

	bool is_done = writer && write_merged(&merging, writer, error);

	profile_close(writer);
	free(merging.node_memory);
	array_free(&merging.parts);
	return is_done;
}
