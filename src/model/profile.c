#include "model/profile.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

/* Leaves room in 63 bits for the longest recording, and the most that two clocks may differ. */
#define LATEST_START_NS ((1LL << 62) - 1024)

static const struct profile_fact *find_fact(const struct profile_fact *facts, size_t count,
					    const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(facts[i].name, name))
			return &facts[i];
	return NULL;
}

double profile_number(const struct profile *profile, const char *name)
{
	const struct profile_fact *fact =
		find_fact(profile->facts.items, profile->facts.count, name);

	return fact ? fact->number : NAN;
}

const struct words *profile_words(const struct profile *profile, const char *name)
{
	const struct profile_fact *fact =
		find_fact(profile->facts.items, profile->facts.count, name);

	return fact ? &fact->words : NULL;
}

const char *profile_text(const struct profile *profile, const char *name)
{
	const struct words *words = profile_words(profile, name);

	return words ? words->bytes : NULL;
}

const char *profile_absence(const struct profile *profile, const char *source)
{
	const struct profile_fact *fact =
		find_fact(profile->absences.items, profile->absences.count, source);

	return fact ? fact->words.bytes : NULL;
}

static int compare_readings(const void *first, const void *second)
{
	const struct profile_reading *a = first, *b = second;

	return strcmp(a->source, b->source) ?: strcmp(a->device, b->device) ?: strcmp(a->metric, b->metric);
}

double profile_reading(const struct profile *profile, const char *source, const char *device,
		       const char *metric)
{
	const struct profile_reading key = {(char *)source, (char *)device, (char *)metric, 0};
	const struct profile_reading *found =
		profile->readings.count
			? bsearch(&key, profile->readings.items, profile->readings.count,
				  sizeof(key), compare_readings)
			: NULL;

	return found ? found->value : NAN;
}

int64_t profile_started_ns(const struct profile *profile)
{
	const char *exact = profile_text(profile, "started_ns");
	double rough = fmax(profile_number(profile, "started_at"), 0) * SECOND_NS;
	int64_t ns = exact ? strtoll(exact, NULL, 10) : (int64_t)fmin(rough, LATEST_START_NS);

	return MIN(MAX(ns, 0), LATEST_START_NS);
}

bool profile_has_script(const struct profile *profile)
{
	return profile_number(profile, "has_script") > 0;
}

const struct profile_part *profile_part_of_name(const struct profile *profile, int64_t name)
{
	size_t low = 0, high = profile->parts.count;

	while (low + 1 < high) {
		size_t middle = (low + high) / 2;

		*(profile->parts.items[middle].first_name <= name ? &low : &high) = middle;
	}
	return high ? &profile->parts.items[low] : NULL;
}

const char *profile_node_name(const struct profile *profile, const struct profile_process *process)
{
	return profile->parts.count ? profile->parts.items[process->part].node_name
				    : profile_text(profile, "node");
}

bool profile_link_is_local(enum transport transport, const char *end)
{
	return (transport != TRANSPORT_TCP && transport != TRANSPORT_UDP) ||
	       text_starts_with(end, "127.") || text_starts_with(end, "::1:");
}

void profile_use_usage(const struct profile *profile, const struct profile_use *use,
		       struct usage *usage)
{
	usage_unpack(usage, profile->packed_uses.items + use->packed_start, use->packed_size, NULL);
}

void profile_process_free(struct profile_process *process)
{
	free(process->program);
	free(process->runtime);
	words_free(&process->arguments);
	words_free(&process->environment);
	words_free(&process->instruction_sets);
}

static void free_facts(struct profile_fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(facts[i].name);
		words_free(&facts[i].words);
	}
	free(facts);
}

void profile_free(struct profile **address)
{
	struct profile *profile = TAKE(*address);

	if (!profile)
		return;
	free_facts(profile->facts.items, profile->facts.count);
	free_facts(profile->absences.items, profile->absences.count);
	array_each (reading, &profile->readings) {
		free(reading->source);
		free(reading->device);
		free(reading->metric);
	}
	array_each (container, &profile->containers) {
		free(container->runtime);
		free(container->image);
		free(container->engine_id);
	}
	array_each (process, &profile->processes)
		profile_process_free(process);
	array_each (object, &profile->objects) {
		free(object->path);
		free(object->build_id);
	}
	call_tree_free(&profile->call_tree);
	array_each (frame, &profile->frames)
		free(frame->symbol);
	array_each (name, &profile->names)
		free(name->text);
	array_each (mount, &profile->mounts) {
		free(mount->type);
		free(mount->root);
		free(mount->host_path);
	}
	array_each (link, &profile->links) {
		free(link->own);
		free(link->other);
	}
	array_each (part, &profile->parts) {
		free(part->node_name);
		free(part->step);
	}
	free(profile->parts.items);
	free(profile->links.items);
	free(profile->wakers.items);
	free(profile->long_waits.items);
	free(profile->names.items);
	free(profile->mounts.items);
	free(profile->uses.items);
	free(profile->packed_uses.items);
	free(profile->readings.items);
	free(profile->containers.items);
	free(profile->processes.items);
	free(profile->threads.items);
	free(profile->objects.items);
	free(profile->frames.items);
	free(profile->times.items);
	free(profile->address_samples.items);
	free(profile);
}
