#include "analysis/findings/heap_advice.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "model/heap_options.h"

/* The time in collections falls at least as fast as the heap grows. */
#define BEST_GROWTH 4
#define LEAST_GROWTH 1.5
/*
 * New memory costs up to a second for each GiB in page faults. The heap grows by at most this much
 * for each second that was lost, and is left alone if it could not even double.
 */
#define GROWTH_BYTES_PER_S (256 * MIB)
#define LEAST_WORTHWHILE_GROWTH 2
/* Of the memory limit. The rest is a margin for all that is not heap. */
#define USABLE_MEMORY 0.8
/* A process that holds this share of its largest heap has been short of room. */
#define FULL_HEAP 0.8
/* With room to spare, a heap that collects for less of its life than this has chosen well. */
#define LEAST_WITH_ROOM 0.35
#define DEFAULT_JAVA_HEAP 0.25
#define DEFAULT_SEMI_SPACE_BYTES (16 * MIB)
#define R_CELL_BYTES 56
#define R_MOST_CELLS 50e6

#define JAVA_VARIABLE "_JAVA_OPTIONS"
#define NODE_VARIABLE "NODE_OPTIONS"

struct heap_case {
	const struct diagnosis *job;
	const struct profile_process *process;
	const struct collections *collections;
	struct fingerprint_finding *out;
	double limit_bytes; /* of the job on a node */
	double peak_bytes;
	double growth; /* the factor by which the job's memory may grow */
	bool fits;     /* within the limit */
};

static double round_up_mib(double bytes)
{
	double step = bytes > 4 * GIB ? GIB : bytes > 256 * MIB ? 64 * MIB : 8 * MIB;

	return ceil(bytes / step) * step / MIB;
}

/* The last of the words that starts with one of the options decides. */
static double option_bytes(const struct words *words, const char *const *options, double unit_bytes,
			   double otherwise)
{
	words_each (word, words)
		for (const char *const *option = options; *option; option++)
			if (text_starts_with(word, *option))
				otherwise = quantity_bytes(word + strlen(*option), unit_bytes);
	return otherwise;
}

static double variable_bytes(const struct profile_process *process, const char *name,
			     const char *const *options, double unit_bytes, double otherwise)
{
	AUTO_FREE char *value = alloc_string(words_variable(&process->environment, name) ?: "");
	CLEANUP(words_free) struct words words = {0};

	for (char *rest = value; rest;)
		words_add(&words, strsep(&rest, " "));
	return option_bytes(&words, options, unit_bytes, otherwise);
}

/* NAN if it is not set. Each source overrides those before it. */
static double java_bytes(const struct profile_process *process, const char *const *options)
{
	double bytes = variable_bytes(process, "JAVA_TOOL_OPTIONS", options, 1, NAN);

	bytes = variable_bytes(process, "JDK_JAVA_OPTIONS", options, 1, bytes);
	bytes = option_bytes(&process->arguments, options, 1, bytes);
	return variable_bytes(process, JAVA_VARIABLE, options, 1, bytes);
}

static double largest_java_heap(const struct profile_process *process)
{
	return java_bytes(process, NAME_LIST("-Xmx", "-XX:MaxHeapSize="));
}

/* Setting the variable would lose whatever else it holds. */
static bool may_replace(const struct heap_case *heap, const char *name)
{
	return !text_has_any(words_variable(&heap->process->environment, name),
			     NAME_LIST(OTHER_OPTIONS));
}

/* The variable reaches every JVM of the job, and must shrink the heap of none. */
static bool suits_all_jvms(const struct heap_case *heap, double bytes)
{
	array_each (process, &heap->job->profile->processes)
		if (process != heap->process &&
		    (largest_java_heap(process) > bytes ||
		     (!strcmp(process->program, "java") && process->resident_bytes > bytes)))
			return false;
	return true;
}

static void write_advice(const struct heap_case *heap, const char *remedy, double heap_bytes)
{
	heap->out->evidence.heap_bytes = heap_bytes;
	heap->out->advice =
		heap->fits
			? alloc_printf("%s.", remedy)
			: alloc_printf(
				  "%s. That needs a memory limit of about %s, so raise that too.",
				  remedy,
				  BYTES_TEXT(heap->growth * heap->peak_bytes / USABLE_MEMORY));
}

static bool is_notable_with_room(const struct heap_case *heap)
{
	int64_t life_ns =
		process_end_ns(heap->job->profile, heap->process) - heap->process->start_ns;

	return heap->collections->lost_s >= LEAST_WITH_ROOM * seconds(life_ns);
}

static double advise_java(const struct heap_case *heap)
{
	const struct profile_process *process = heap->process;
	double set_bytes = largest_java_heap(process);
	double most_bytes = isnan(set_bytes) ? DEFAULT_JAVA_HEAP * heap->limit_bytes : set_bytes;
	double used_bytes = fmin(process->resident_bytes, most_bytes);
	double mib = round_up_mib(heap->growth * used_bytes);
	double most_mib = fmax(mib, floor(most_bytes / MIB));

	bool is_full = used_bytes >= FULL_HEAP * most_bytes;
	bool has_fixed_young =
		java_bytes(process, NAME_LIST("-Xmn", "-XX:MaxNewSize=")) < mib * MIB / 3;

	if (!is_full && !is_notable_with_room(heap))
		return 0;

	AUTO_FREE char *start = is_full ? NULL : alloc_printf("-Xms%.0fm ", mib);
	AUTO_FREE char *young = has_fixed_young ? alloc_printf(" -Xmn%.0fm", floor(mib / 3)) : NULL;
	AUTO_FREE char *options = alloc_printf("%s-Xmx%.0fm%s", start ?: "", most_mib, young ?: "");
	AUTO_FREE char *remedy =
		alloc_printf("Give it a larger heap than the %s that it had: java %s",
			     BYTES_TEXT(used_bytes), options);

	write_advice(heap, remedy, mib * MIB);
	if (heap->fits && may_replace(heap, JAVA_VARIABLE) && suits_all_jvms(heap, most_mib * MIB))
		finding_set_variable(heap->out, JAVA_VARIABLE, options);
	return 1 - 1 / heap->growth;
}

static double advise_less_garbage(const struct heap_case *heap)
{
	if (!is_notable_with_room(heap))
		return 0;
	heap->out->advice = alloc_string("Its heap is not at a limit, so allocate fewer objects: "
					 "reuse them, or keep the data in typed arrays.");
	return NAN;
}

/* V8 grows its old generation as it needs to, so only a limit that was set can be too low. */
static double advise_node(const struct heap_case *heap)
{
	const struct profile_process *process = heap->process;
	bool is_young = 2 * heap->collections->young_s > heap->collections->lost_s;
	const char *const *const semi_space =
		NAME_LIST("--max-semi-space-size=", "--max_semi_space_size=");
	const char *const *const old_space =
		NAME_LIST("--max-old-space-size=", "--max_old_space_size=");
	const char *const *options = is_young ? semi_space : old_space;
	double on_line_bytes = option_bytes(&process->arguments, options, MIB, NAN);
	double bytes = !isnan(on_line_bytes)
			       ? on_line_bytes
			       : variable_bytes(process, NODE_VARIABLE, options, MIB,
						is_young ? DEFAULT_SEMI_SPACE_BYTES : NAN);

	/* Where much of what is allocated lives on, a larger young generation only copies more. */
	if (is_young ? process->resident_bytes > 16 * bytes
		     : !(process->resident_bytes >= FULL_HEAP * bytes))
		return advise_less_garbage(heap);

	double mib = round_up_mib(heap->growth * bytes);
	double other_bytes =
		variable_bytes(process, NODE_VARIABLE, is_young ? old_space : semi_space, MIB, NAN);
	AUTO_FREE char *option = alloc_printf("%s%.0f", *options, mib);
	AUTO_FREE char *value =
		isnan(other_bytes)
			? alloc_string(option)
			: alloc_printf("%s %s%.0f", option, *(is_young ? old_space : semi_space),
				       other_bytes / MIB);
	AUTO_FREE char *remedy = alloc_printf("Give it a larger %s: node %s",
					      is_young ? "young generation" : "heap", option);

	/* The young generation is three semi-spaces. */
	write_advice(heap, remedy, is_young ? process->resident_bytes + 3 * mib * MIB : mib * MIB);
	if (heap->fits && isnan(on_line_bytes) && may_replace(heap, NODE_VARIABLE))
		finding_set_variable(heap->out, NODE_VARIABLE, value);
	return is_young ? NAN : 1 - 1 / heap->growth;
}

/* Go collects when the heap has grown by GOGC percent of what was live. */
static double advise_go(const struct heap_case *heap)
{
	const struct words *environment = &heap->process->environment;
	double percent = quantity_number(words_variable(environment, "GOGC") ?: "100");
	double limit_bytes = quantity_bytes(words_variable(environment, "GOMEMLIMIT") ?: "", 1);
	double bytes = heap->growth * heap->process->resident_bytes;
	bool is_limited = limit_bytes < bytes;
	double advised = ceil((heap->growth * (100 + percent) - 100) / 100) * 100;

	if (!is_limited && isnan(percent))
		return 0;

	const char *name = is_limited ? "GOMEMLIMIT" : "GOGC";
	AUTO_FREE char *value = is_limited ? alloc_printf("%.0fMiB", round_up_mib(bytes))
					   : alloc_printf("%.0f", advised);
	AUTO_FREE char *remedy =
		alloc_printf("Let its heap grow to about %s between collections: set %s=%s",
			     BYTES_TEXT(bytes), name, value);

	write_advice(heap, remedy, bytes);
	if (heap->fits)
		finding_set_variable(heap->out, name, value);
	return 1 - 1 / heap->growth;
}

/* R has one heap of cells and one of vectors, and either may be the one that is short. */
static double advise_r(const struct heap_case *heap)
{
	double each_bytes = heap->growth / 2 * heap->process->resident_bytes;
	AUTO_FREE char *cells = alloc_printf(
		"%.0fk", floor(fmin(each_bytes / R_CELL_BYTES, R_MOST_CELLS) / 1e5) * 100);
	AUTO_FREE char *vectors = alloc_printf("%.0fM", round_up_mib(each_bytes));
	AUTO_FREE char *remedy = alloc_printf(
		"Start R with a larger heap: set R_NSIZE=%s and R_VSIZE=%s", cells, vectors);

	write_advice(heap, remedy, 2 * each_bytes);
	if (heap->fits) {
		finding_set_variable(heap->out, "R_NSIZE", cells);
		finding_set_variable(heap->out, "R_VSIZE", vectors);
	}
	return 1 - 1 / heap->growth;
}

static double advise_against_requests(const struct heap_case *heap)
{
	enum heap_collector collector = heap->collections->collector;

	if (collector == COLLECTOR_JAVA) {
		heap->out->advice =
			alloc_string("The program asks for these collections. Remove its "
				     "calls of System.gc(), or run java "
				     "-XX:+DisableExplicitGC.");
		if (!words_variable(&heap->process->environment, JAVA_VARIABLE))
			finding_set_variable(heap->out, JAVA_VARIABLE, "-XX:+DisableExplicitGC");
	} else {
		heap->out->advice = alloc_printf(
			"The program asks for these collections. Take %s out of its loops.",
			collector == COLLECTOR_R ? "gc()" : "gc.collect()");
	}
	return heap->collections->requested_s / heap->collections->lost_s;
}

double heap_advise(const struct diagnosis *job, const struct profile_process *process,
		   const struct collections *collections, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	struct heap_case heap = {
		job,
		process,
		collections,
		out,
		fmin(fmin(fingerprint->request.memory_bytes, fingerprint->machine.memory_bytes),
		     profile_number(job->profile, "memory_limit_bytes")),
		.peak_bytes = fmax(fingerprint->memory.node_peak_bytes, process->resident_bytes),
	};
	double heap_bytes = fmin(process->resident_bytes, largest_java_heap(process));
	double wanted =
		fmin(1 + GROWTH_BYTES_PER_S * collections->lost_s / heap_bytes, BEST_GROWTH);
	double room = fmin(USABLE_MEMORY * heap.limit_bytes / heap.peak_bytes, wanted);

	heap.fits = room >= LEAST_GROWTH;
	heap.growth = heap.fits ? room : wanted;
	if (2 * collections->requested_s > collections->lost_s)
		return advise_against_requests(&heap);
	if (collections->collector == COLLECTOR_PYTHON) {
		out->advice = alloc_string(
			"Python searches for cycles again and again as objects pile up. Call "
			"gc.set_threshold(1_000_000) at the start, and take any gc.collect() out "
			"of loops.");
		return 1;
	}
	if (!(heap_bytes > 0 && wanted >= LEAST_WORTHWHILE_GROWTH))
		return collections->collector == COLLECTOR_V8 ? advise_less_garbage(&heap) : 0;
	switch (collections->collector) {
	case COLLECTOR_JAVA:
		return advise_java(&heap);
	case COLLECTOR_V8:
		return advise_node(&heap);
	case COLLECTOR_GO:
		return advise_go(&heap);
	default:
		return advise_r(&heap);
	}
}
