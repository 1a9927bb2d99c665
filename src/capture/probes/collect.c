#include "capture/probes/collect.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <sys/param.h>

#include "base/clock.h"
#include "capture/probes/recordings.h"
#include "capture/probes/state.h"
#include "capture/probes/walks.h"

#define MIN_COUNTING_NS (8 * MILLISECOND_NS)

static void pass_on(struct probes *probes, const struct record *record)
{
	struct recording *recording =
		find_recording(probes, record->who.recording) ?: recordings_admit(probes, record);

	if (!recording)
		return;
	recording->has_threads = true;
	/* Where an adopted thread runs is not known until it is next scheduled. */
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (is_sampling(recording, event))
			sampler_follow(&probes->loaded.samplers[event], record->cpu,
				       record->type == RECORD_ADOPT ? UINT_MAX
								    : record->allowed_cpus);
	recording->sink.take(record, recording->sink.context);
}

static void pass_on_any(const void *record, void *probes)
{
	const struct file_record *header = record;

	if (header->type < RECORD_PATH) {
		pass_on(probes, record);
		return;
	}

	struct recording *recording = find_recording(probes, header->who.recording);

	if (recording)
		recording->sink.take_file(header, recording->sink.context);
}

static void take_from_ring(const void *record, void *probes)
{
	const struct file_record *header = record;

	percpu_rings_note_record(&((struct probes *)probes)->percpu_rings,
				 header->type < RECORD_PATH ? ((const struct record *)record)->cpu
							    : header->cpu,
				 header->time_ns);
	pass_on_any(record, probes);
}

static void read_page_counts(struct probes *probes)
{
	page_reader_list readers = {0};

	map_for_each (struct recording, recording, &probes->recordings) {
		recording->pages.recording = recording->id;
		array_push(&readers, {&recording->pages});
	}
	buffers_read(&probes->buffer_walks, &probes->loaded, &readers);
	page_counts_read(&probes->page_counts, probes->loaded.object, &readers,
			 loader_skipped_runs(&probes->loaded, HOOK_PAGES));
	array_free(&readers);
}

/* The counts are read first, so that the ring has the start of every process in them. */
void probes_collect(struct probes *probes)
{
	struct page_counts *counts = &probes->page_counts;

	if (probes->loaded.attached & HOOK_BIT(HOOK_PAGES) &&
	    (clock_now_ns() >= counts->read_ns + MIN_COUNTING_NS ||
	     buffers_are_due(&probes->buffer_walks, &probes->loaded)))
		read_page_counts(probes);
	drainer_collect(probes->drainer, take_from_ring, probes);
	array_each (record, &counts->records) {
		const struct recording *recording =
			find_recording(probes, record->base.who.recording);

		if (recording && recording->has_threads)
			pass_on_any(record, probes);
	}
	counts->records.count = 0;
	percpu_rings_serve(&probes->percpu_rings, probes->drainer,
			   bpf_map__fd(probes->loaded.object->maps.percpu_rings));
}

void probes_ask(struct probes *probes, uint32_t id, int64_t since_ns)
{
	struct recording *recording = find_recording(probes, id);

	recording->asked_since_ns = MIN(recording->asked_since_ns, MAX(since_ns, 0));
}

static int64_t wanted_since_ns(uint32_t id, void *context)
{
	const struct probes *probes = context;
	const struct recording *recording = find_recording(probes, id);

	if (recording)
		return recording->asked_since_ns;
	/* If the kernel began the recording, its first record may still be on its way. */
	return bpf_map_lookup_elem(settings_map(probes), &id, &(struct recording_settings){0})
		       ? RECORDING_IS_OVER
		       : NOT_ASKED;
}

static bool pass_on_link(const struct link *link, void *probes)
{
	const struct record_sink *sink = &find_recording(probes, link->recording)->sink;

	return sink->take_link && sink->take_link(link, sink->context);
}

/*
 * Both functions collect the ring first, so the start of every listed thread and open file has been
 * seen.
 */
static void pass_on_threads(record_list *records, void *probes)
{
	probes_collect(probes);
	array_each (record, records) {
		const struct recording *recording = find_recording(probes, record->who.recording);

		if (recording && recording->asked_since_ns != NOT_ASKED)
			pass_on(probes, record);
	}
	records->count = 0;
}

static void pass_on_open_files(byte_list *open_files, void *probes)
{
	probes_collect(probes);
	for (size_t at = 0; at < open_files->count;
	     at += ((struct file_record *)(open_files->items + at))->size)
		pass_on_any(open_files->items + at, probes);
	open_files->count = 0;
}

void probes_collect_all(struct probes *probes)
{
	struct sweep sweep = {probes->loaded.object,
			      probes->secret,
			      wanted_since_ns,
			      pass_on_link,
			      probes,
			      pass_on_open_files,
			      probes->loaded.options.sharing};
	record_list records = {0};
	byte_list open_files = {0};

	probes->memory.open_file_entries = tables_sweep_open_files(&sweep, &open_files);
	walk_threads(&probes->loaded, HOOK_WALK, &records, pass_on_threads, probes);
	probes->page_counts.read_ns = 0; /* makes the next collection read them */
	pass_on_threads(&records, probes);
	pass_on_open_files(&open_files, probes);
	probes->memory.link_entries = tables_sweep_links(&sweep);
	if (probes->has_ended_one)
		tables_sweep_inodes(&sweep);
	probes->has_ended_one = false;
	map_for_each (struct recording, recording, &probes->recordings)
		recording->asked_since_ns = NOT_ASKED;
	array_free(&open_files);
	array_free(&records);
}

/*
 * Threads of an ended recording keep making entries until a walk releases them, so the walk comes
 * first.
 */
static void clear_leftovers(struct probes *probes)
{
	struct sweep sweep = {probes->loaded.object, .wanted_since_ns = wanted_since_ns,
			      .context = probes};
	record_list records = {0};
	byte_list open_files = {0};

	walk_threads(&probes->loaded, HOOK_WALK, &records, NULL, NULL);
	tables_sweep_open_files(&sweep, &open_files);
	array_free(&open_files);
	array_free(&records);
}

static bool adopt_some(struct probes *probes, uint32_t recording, const pid_t *pids, size_t count,
		       struct error *error)
{
	record_list records = {0};
	size_t claimed = 0;

	while (claimed < count &&
	       recordings_put_claim(probes, pids[claimed],
				    (struct process_claim){recording, CLAIM_PROCESS}, error))
		claimed++;
	probes_collect(probes);
	walk_threads(&probes->loaded, HOOK_ADOPTION, &records, NULL, NULL);
	probes->buffer_walks.has_adopted |= records.count > 0;
	for (size_t i = 0; i < claimed; i++)
		recordings_withdraw_claim(probes, recording, pids[i]);
	array_each (record, &records) {
		record->type = RECORD_ADOPT;
		if (record->who.recording == recording)
			pass_on(probes, record);
	}
	array_free(&records);
	return claimed == count;
}

bool probes_adopt(struct probes *probes, uint32_t recording, const pid_list *pids,
		  struct error *error)
{
	size_t step = bpf_map__max_entries(probes->loaded.object->maps.claims) / 2;

	if (probes->loaded.options.sharing)
		clear_leftovers(probes);
	for (size_t done = 0; done < pids->count; done += step)
		if (!adopt_some(probes, recording, pids->items + done,
				MIN(step, pids->count - done), error))
			return false;
	return true;
}
