#include "capture/probes/recordings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "capture/probes/state.h"

static void start_sampling(struct probes *probes, const struct recording *recording, pid_t pid)
{
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (is_sampling(recording, event))
			sampler_cover(&probes->loaded.samplers[event], pid);
	probes_set_period(probes, recording->id, recording->period_ns);
}

static struct recording *add_recording(struct probes *probes, uint32_t id,
				       struct recording_settings settings, struct record_sink sink)
{
	struct recording *recording = map_obtain(&probes->recordings, &id);

	*recording = (struct recording){id, level_of_scope(settings.scope), settings, sink,
					.asked_since_ns = NOT_ASKED};
	probes_set_period(probes, id, 0);
	return recording;
}

struct recording *recordings_admit(struct probes *probes, const struct record *record)
{
	uint32_t id = record->who.recording;
	struct recording_settings settings;

	if (!probes->admit || bpf_map_lookup_elem(settings_map(probes), &id, &settings))
		return NULL;

	bool is_first = record->type == RECORD_EXEC && !record->who.parent;
	struct record_sink sink = is_first ? probes->admit(record, &settings, probes->admit_context)
					   : (struct record_sink){0};

	if (!sink.take) {
		probes_end(probes, id);
		return NULL;
	}

	struct recording *recording = add_recording(probes, id, settings, sink);

	start_sampling(probes, recording, record->who.pid);
	return recording;
}

void recordings_free(struct probes *probes)
{
	map_for_each (struct recording, recording, &probes->recordings)
		array_free(&recording->claimed);
	map_clear(&probes->recordings);
}

static struct recording_losses *losses_by_cpu(void)
{
	return alloc_zeroed(libbpf_num_possible_cpus(), sizeof(struct recording_losses));
}

uint32_t probes_begin(struct probes *probes, enum level level, uid_t owner, uint32_t id_namespace,
		      struct record_sink sink, struct error *error)
{
	struct probes_bpf *object = probes->loaded.object;
	AUTO_FREE struct recording_losses *none = losses_by_cpu();
	uint32_t id = ++probes->last_recording;
	struct recording_settings settings = {
		.owner = owner, .id_namespace = id_namespace, .scope = level_scope(level)};

	if (!loader_attach(&probes->loaded, probes->loaded.attached | level_hooks[level], error))
		return 0;
	if (bpf_map_update_elem(settings_map(probes), &id, &settings, BPF_NOEXIST) ||
	    bpf_map_update_elem(bpf_map__fd(object->maps.recordings), &id, none, BPF_NOEXIST)) {
		error_system(error, "cannot begin a recording");
		probes_end(probes, id);
		return 0;
	}
	add_recording(probes, id, settings, sink);
	return id;
}

/* Leaves the entry alone if the claim was used, and another recording has claimed the PID since. */
void recordings_withdraw_claim(struct probes *probes, uint32_t recording, pid_t pid)
{
	int claims = bpf_map__fd(probes->loaded.object->maps.claims);
	struct process_claim claim;

	if (!bpf_map_lookup_elem(claims, &pid, &claim) && claim.recording == recording)
		bpf_map_delete_elem(claims, &pid);
}

void probes_end(struct probes *probes, uint32_t id)
{
	struct recording *recording = find_recording(probes, id);

	probes->has_ended_one = true;
	bpf_map_delete_elem(settings_map(probes), &id);
	bpf_map_delete_elem(bpf_map__fd(probes->loaded.object->maps.recordings), &id);
	bpf_map_delete_elem(bpf_map__fd(probes->loaded.object->maps.page_totals), &id);
	if (!recording)
		return;
	array_each (pid, &recording->claimed)
		recordings_withdraw_claim(probes, id, *pid);
	array_free(&recording->claimed);
	map_remove(&probes->recordings, recording);
}

void probes_detach_unused(struct probes *probes)
{
	int opted_in_scope = probes->loaded.options.sharing->opted_in_scope;
	unsigned needed = HOOK_BIT(HOOK_WALK);
	struct error ignored;

	map_for_each (struct recording, recording, &probes->recordings)
		needed |= level_hooks[recording->level];
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (!(needed & HOOK_BIT(sampler_hook(event))))
			sampler_pause(&probes->loaded.samplers[event]);
	loader_attach(&probes->loaded,
		      needed | (opted_in_scope == NO_OPT_IN
					? 0
					: level_hooks[level_of_scope(opted_in_scope)]),
		      &ignored);
}

bool recordings_put_claim(struct probes *probes, pid_t pid, struct process_claim claim,
			  struct error *error)
{
	/* An adoption is withdrawn at once, so it must not overwrite another recording's claim. */
	return !bpf_map_update_elem(bpf_map__fd(probes->loaded.object->maps.claims), &pid, &claim,
				    claim.kind == CLAIM_PROCESS ? BPF_NOEXIST : BPF_ANY) ||
	       errno == EEXIST || error_system(error, "cannot follow process %d", pid);
}

bool probes_claim(struct probes *probes, uint32_t id, pid_t pid, enum claim_kind kind,
		  struct error *error)
{
	struct recording *recording = find_recording(probes, id);

	loader_finish(&probes->loaded);
	array_push(&recording->claimed, {pid});
	start_sampling(probes, recording, pid);
	return recordings_put_claim(probes, pid, (struct process_claim){id, kind}, error);
}

void probes_set_period(struct probes *probes, uint32_t id, int64_t period_ns)
{
	struct recording *recording = find_recording(probes, id);
	struct sampler *clock = &probes->loaded.samplers[SAMPLED_CLOCK];

	recording->period_ns = period_ns;
	recording->settings.period_ns = sampler_period_for(clock, period_ns);
	if (probes->loaded.options.sharing)
		bpf_map_update_elem(settings_map(probes), &id, &recording->settings, BPF_EXIST);
	map_for_each (struct recording, other, &probes->recordings)
		period_ns = MIN(period_ns, other->period_ns);
	sampler_set_period(clock, period_ns);
	probes->loaded.object->bss->sample_period_ns = clock->period + clock->lost_ns;
}

void losses_add(struct recording_losses *sum, struct recording_losses more)
{
	sum->threads += more.threads;
	sum->events += more.events;
	sum->samples += more.samples;
	sum->file_records += more.file_records;
	sum->traced_calls += more.traced_calls;
}

struct recording_losses probes_losses(const struct probes *probes, uint32_t recording)
{
	AUTO_FREE struct recording_losses *each = losses_by_cpu();
	struct recording_losses sum = {0};

	bpf_map_lookup_elem(bpf_map__fd(probes->loaded.object->maps.recordings), &recording, each);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		losses_add(&sum, each[cpu]);
	return sum;
}
