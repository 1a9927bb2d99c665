#include "analysis/code/function_table.h"

#include <sys/param.h>

#include "analysis/code/function_names.h"
#include "analysis/code/rank_spread.h"
#include "analysis/code/tally.h"
#include "base/text.h"

/* If a larger share could not be decoded or placed, the rest cannot represent it. */
#define MOST_UNDECODED 0.1
#define MOST_UNPLACED (1.0 / 3)

/* A row is a function's id, or by line a frame's. */
struct function_sums {
	const struct code_function *function;
	int32_t row, samples;
	double self_s, total_s, own_s;
	/* Of its self time in the application's own instructions, and parts of that. */
	float code_s, vector_s, undecoded_s, memory_s, unplaced_s;
};

struct table_builder {
	const struct code_profile *code;
	const struct function_query *query;
	ARRAY(struct function_sums) sums;
	int32_t *callee_of_path; /* for `callers_of`: the outermost call of it, or 0 */
	struct rank_spreads spreads;
};

static int32_t row_of(const struct table_builder *builder, int32_t path)
{
	const struct code_paths *tree = &builder->code->tree;

	return builder->query->is_by_line ? tree->paths.items[path].frame
					  : path_frame(tree, path)->function;
}

bool function_has_name(const struct code_function *function, const char *name)
{
	AUTO_FREE char *brief = function_brief_name(function->name);
	AUTO_FREE char *call =
		function->role >= ROLE_MPI ? function_mpi_name(function->name) : NULL;
	const char *tail = brief + strlen(brief) - MIN(strlen(brief), strlen(name));

	return text_is_in(name, NAME_LIST(function->name, brief, call)) ||
	       (function->is_named && tail > brief && strchr(":.", tail[-1]) &&
		!strcmp(tail, name));
}

static int32_t *find_calls(const struct code_paths *tree, const char *name)
{
	int32_t *calls = alloc_zeroed(tree->paths.count, sizeof(*calls));
	AUTO_FREE bool *matches = alloc_zeroed(tree->functions.count, sizeof(*matches));

	for (size_t id = 0; id < tree->functions.count; id++)
		matches[id] = function_has_name(&tree->functions.items[id], name);
	for (int32_t path = 1; path < (int32_t)tree->paths.count; path++)
		calls[path] = calls[tree->paths.items[path].parent]
				      ?: matches[path_frame(tree, path)->function] ? path
										   : 0;
	return calls;
}

static bool is_selected(const struct table_builder *builder, const struct code_time *time)
{
	const struct function_query *query = builder->query;

	return (query->part == PART_COUNT || time->part == query->part) &&
	       (query->rank == NO_RANK ||
		builder->code->rank_of_thread[time->thread] == query->rank) &&
	       !query->skips_bin[time->bin] &&
	       (!builder->callee_of_path || builder->callee_of_path[time->path]);
}

static void add_instructions(struct function_sums *sums, const struct code_time *time)
{
	/* Computing is unknown where its addresses are. */
	bool is_unplaced = time->part == PART_UNKNOWN && time->work != WORK_UNSEEN;

	if (time->part != PART_COMPUTE && time->part != PART_MEMORY && !is_unplaced)
		return;
	sums->samples++;
	sums->code_s += time->seconds;
	sums->vector_s += time->work >= WORK_VECTOR_64 ? time->seconds : 0;
	sums->undecoded_s += time->work == WORK_UNSEEN ? time->seconds : 0;
	sums->memory_s += time->part == PART_MEMORY ? time->seconds : 0;
	sums->unplaced_s += is_unplaced ? time->seconds : 0;
}

/* Returns the path whose callers all get the time in their totals. */
static int32_t add_self_time(struct table_builder *builder, const struct code_time *time)
{
	const struct code_path *paths = builder->code->tree.paths.items;
	int32_t path = builder->callee_of_path ? paths[builder->callee_of_path[time->path]].parent
					       : time->path;
	int32_t owner = row_of(builder, paths[path].owner), innermost = row_of(builder, path);

	builder->sums.items[owner].self_s += time->seconds;
	add_instructions(&builder->sums.items[owner], time);
	if (!builder->callee_of_path)
		builder->sums.items[innermost].own_s += time->seconds;
	if (innermost != owner && !builder->callee_of_path)
		add_instructions(&builder->sums.items[innermost], time);
	if (builder->query->rank == NO_RANK)
		rank_spreads_add(&builder->spreads, owner,
				 builder->code->rank_of_thread[time->thread], time->seconds);
	return path;
}

/* Walks the tree depth first, so that only the outermost call of a recursion counts. */
static void add_total_times(struct table_builder *builder, double *path_s)
{
	const struct code_paths *tree = &builder->code->tree;
	AUTO_FREE int32_t *child = alloc_zeroed(tree->paths.count, sizeof(int32_t));
	AUTO_FREE int32_t *sibling = alloc_zeroed(tree->paths.count, sizeof(int32_t));
	AUTO_FREE int32_t *open_calls = alloc_zeroed(builder->sums.count, sizeof(int32_t));

	builder->sums.items[0].total_s = path_s[0];
	for (int32_t path = tree->paths.count - 1; path > 0; path--) {
		int32_t parent = tree->paths.items[path].parent;

		path_s[parent] += path_s[path];
		sibling[path] = child[parent];
		child[parent] = path;
	}
	for (int32_t path = child[0], next; path; path = next) {
		if (!open_calls[row_of(builder, path)]++)
			builder->sums.items[row_of(builder, path)].total_s += path_s[path];
		for (next = child[path]; !next && path; path = tree->paths.items[path].parent) {
			open_calls[row_of(builder, path)]--;
			next = sibling[path];
		}
	}
}

static void add_times(struct table_builder *builder, const code_time_list *times, double *path_s,
		      struct function_table *table)
{
	const struct code_paths *tree = &builder->code->tree;

	array_each (time, times) {
		int32_t application = path_in_application(tree, time->path);

		if (!is_selected(builder, time))
			continue;
		path_s[add_self_time(builder, time)] += time->seconds;
		table->total_s += time->seconds;
		if (application && !path_frame(tree, application)->line)
			table->lineless_s += time->seconds;
	}
}

static void sum_times(struct table_builder *builder, struct function_table *table)
{
	AUTO_FREE double *path_s = alloc_zeroed(builder->code->tree.paths.count, sizeof(*path_s));

	add_times(builder, &builder->code->times, path_s, table);
	if (builder->query->part == PART_COUNT)
		add_times(builder, &builder->code->worker_waits, path_s, table);
	add_total_times(builder, path_s);
	rank_spreads_finish(&builder->spreads);
}

static struct left_out_waits sum_left_out(const struct table_builder *builder)
{
	const struct code_paths *tree = &builder->code->tree;
	struct left_out_waits waits = {0};
	TALLY(frames, tree->frames.count);

	array_each (time, &builder->code->left_out) {
		int32_t frame = tree->paths.items[path_in_application(tree, time->path)].frame;
		double time_s = is_selected(builder, time) ? time->seconds : 0;

		waits.total_s += time_s;
		waits.application_s += frame ? time_s : 0;
		frames.seconds[frame] += frame ? time_s : 0;
	}

	struct tally_entry largest = tally_take_largest(&frames);

	if (largest.id != NOTHING_LEFT) {
		waits.frame = &tree->frames.items[largest.id];
		waits.function = &tree->functions.items[waits.frame->function];
		waits.frame_s = largest.seconds;
	}
	return waits;
}

/* Of those with no time of their own, the application's come before the C library's. */
static int compare_callers(const struct function_sums *a, const struct function_sums *b)
{
	int order = ORDER(a->function->role != 0, b->function->role != 0);

	order = order ?: ORDER(b->total_s, a->total_s);
	return order ?: strcmp(a->function->name, b->function->name) ?: ORDER(a->row, b->row);
}

static int compare_self(const void *first, const void *second)
{
	const struct function_sums *a = first, *b = second;

	return ORDER(b->self_s, a->self_s) ?: ORDER(b->own_s, a->own_s) ?: compare_callers(a, b);
}

static int compare_total(const void *first, const void *second)
{
	const struct function_sums *a = first, *b = second;

	return ORDER(b->total_s, a->total_s) ?: compare_self(a, b);
}

static int compare_self_or_own(const void *first, const void *second)
{
	const struct function_sums *a = first, *b = second;

	return ORDER(fmax(b->self_s, b->own_s), fmax(a->self_s, a->own_s)) ?: compare_self(a, b);
}

static int (*const comparisons[])(const void *, const void *) = {
	[BY_SELF_TIME] = compare_self,
	[BY_TOTAL_TIME] = compare_total,
	[BY_SELF_OR_OWN_TIME] = compare_self_or_own,
};

static void describe_instructions(const struct code_profile *code, const struct function_sums *sums,
				  struct fingerprint_function *out)
{
	if (sums->samples >= FEWEST_SAMPLES && sums->undecoded_s <= MOST_UNDECODED * sums->code_s)
		out->vector_share = sums->vector_s / (sums->code_s - sums->undecoded_s);
	if (sums->row && !(code->ambiguous & PART_BIT(PART_MEMORY)) &&
	    sums->unplaced_s <= MOST_UNPLACED * sums->code_s)
		out->memory_s = sums->memory_s;
}

static void add_row(const struct table_builder *builder, const struct function_sums *sums,
		    struct function_table *table)
{
	const struct code_function *function = sums->function;
	struct code_frame place = builder->query->is_by_line
					  ? builder->code->tree.frames.items[sums->row]
					  : (struct code_frame){0, function->line, function->file};
	struct fingerprint_function *row = schema_append(fingerprint_function, &table->rows);

	row->name = alloc_string(function->name);
	row->object = alloc_string(function->object);
	row->file = alloc_string(place.file);
	row->line = place.line ? (double)place.line : NAN;
	row->language = function->language;
	row->self_s = sums->self_s;
	row->total_s = sums->total_s;
	row->own_s = builder->callee_of_path ? NAN : sums->own_s;
	row->share = sums->self_s / table->total_s;
	describe_instructions(builder->code, sums, row);
	if (builder->query->rank == NO_RANK && sums->self_s > 0)
		rank_spreads_get(&builder->spreads, sums->row, &row->ranks);
	schema_normalize(fingerprint_function_schema(), row);
}

static void start_sums(struct table_builder *builder)
{
	const struct code_paths *tree = &builder->code->tree;
	bool is_by_line = builder->query->is_by_line;
	size_t count = is_by_line ? tree->frames.count : tree->functions.count;

	builder->sums.items = alloc_zeroed(count, sizeof(*builder->sums.items));
	builder->sums.count = builder->sums.capacity = count;
	for (int32_t row = 0; row < (int32_t)count; row++) {
		int32_t function = is_by_line ? tree->frames.items[row].function : row;

		builder->sums.items[row] =
			(struct function_sums){&tree->functions.items[function], .row = row};
	}
}

struct function_table function_table_build(const struct code_profile *code,
					   const struct function_query *query)
{
	AUTO_FREE int32_t *calls =
		query->callers_of ? find_calls(&code->tree, query->callers_of) : NULL;
	struct table_builder builder = {code, query, .callee_of_path = calls,
					.spreads = rank_spreads_new(code)};

	start_sums(&builder);

	struct function_table table = {.left_out = sum_left_out(&builder)};

	sum_times(&builder, &table);
	array_each (sums, &builder.sums)
		if (sums->total_s > 0)
			builder.sums.items[table.count++] = *sums;
	builder.sums.count = table.count;
	array_sort(&builder.sums, comparisons[query->order]);
	schema_start_list(&table.rows);
	for (size_t i = 0; i < table.count && i < query->limit; i++)
		add_row(&builder, &builder.sums.items[i], &table);
	array_free(&builder.sums);
	rank_spreads_free(&builder.spreads);
	return table;
}

void function_table_free(struct function_table *table)
{
	array_each (row, &table->rows)
		schema_clear(fingerprint_function_schema(), row);
	array_free(&table->rows);
}
