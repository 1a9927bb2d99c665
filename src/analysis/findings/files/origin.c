#include "analysis/findings/files/origin.h"

#include "base/map.h"
#include "base/text.h"

#define MOST_FUNCTIONS 5
#define MOST_IN_SUMMARY 2
#define NAME_COLUMNS 40
/* A program with this share of the cost is named alone. */
#define NEARLY_ALL 0.8

struct program_loss {
	uint64_t key;
	double lost_s;
};

static const char *costliest_program(const struct io_cost *cost, double *share)
{
	CLEANUP(map_clear) struct map programs = MAP_OF(struct program_loss, key);
	const char *costliest = NULL;
	double most_s = -1, all_s = 0;

	for (size_t id = 1; id <= cost->table->profile->processes.count; id++) {
		if (!cost->losses[id].time.to)
			continue;

		const char *name = cost->table->programs[id];
		struct program_loss *sum = map_obtain(&programs, &(uint64_t){key_of_name(name)});

		sum->lost_s += cost->losses[id].lost_s;
		all_s += cost->losses[id].lost_s;
		costliest = sum->lost_s > most_s ? name : costliest;
		most_s = fmax(most_s, sum->lost_s);
	}
	*share = all_s > 0 ? most_s / all_s : 1.0 / programs.count;
	return costliest;
}

static void print_caller(const struct ranked_caller *caller, FILE *stream)
{
	AUTO_FREE char *name = text_abridged(caller->function->name, NAME_COLUMNS);
	AUTO_FREE char *source = caller_source(caller);
	AUTO_FREE char *place = source ? text_abridged(source, NAME_COLUMNS) : NULL;

	fprintf(stream, place ? "%s (%s)" : "%s", name, place);
}

static char *sentence(const char *program, bool has_others, const struct ranked_caller *callers,
		      size_t count)
{
	AUTO_FREE char *name = text_abridged(program, NAME_COLUMNS);
	char *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	fprintf(stream, "Called by %s", name);
	for (size_t i = 0; i < count && i < MOST_IN_SUMMARY; i++) {
		fputs(i ? " and " : ", in ", stream);
		print_caller(&callers[i], stream);
	}
	fputs(!has_others ? "."
	      : count	  ? ", and by other programs."
			  : " and other programs.",
	      stream);
	fclose(stream);
	return text;
}

void origin_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	struct ranked_caller callers[MOST_FUNCTIONS];
	sampled_caller_list own = {0};
	double share;
	const char *program = costliest_program(cost, &share);

	if (!program)
		return;
	array_each (sample, &cost->samples)
		if (!strcmp(cost->table->programs[sample->process], program))
			array_push(&own, *sample);

	size_t count = file_callers_rank(&cost->table->callers, &own, callers, MOST_FUNCTIONS);
	AUTO_FREE char *summary = out->summary;

	for (size_t i = 0; i < count; i++)
		text_list_add(&out->functions, callers[i].function->name);
	out->program = text_reversible(program);
	out->origin = sentence(program, share < NEARLY_ALL, callers, count);
	out->summary = alloc_printf("%s %s", summary, out->origin);
	array_free(&own);
}
