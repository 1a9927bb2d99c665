/* For this folder alone: the state that probes.c, recordings.c and collect.c share. */
#pragma once

#include "base/map.h"
#include "capture/probes/buffers.h"
#include "capture/probes/drainer.h"
#include "capture/probes/kernel_memory.h"
#include "capture/probes/levels.h"
#include "capture/probes/page_counts.h"
#include "capture/probes/percpu_rings.h"
#include "capture/probes/sink.h"
#include "host/process.h"
#include "probes.skel.h"

struct recording {
	uint32_t id;
	enum level level;
	struct recording_settings settings;
	struct record_sink sink;
	int64_t period_ns, asked_since_ns;
	pid_list claimed;
	bool has_threads;
	struct page_reader pages;
};

struct probes {
	struct loaded_probes loaded;
	struct drainer *drainer;
	struct map recordings;
	struct page_counts page_counts;
	struct buffer_walks buffer_walks;
	bool has_ended_one; /* since the table of inodes was swept */
	uint32_t last_recording;
	opt_in_handler *admit;
	void *admit_context;
	struct percpu_rings percpu_rings;
	uint64_t secret;
	struct kernel_memory memory;
};

static inline struct recording *find_recording(const struct probes *probes, uint32_t id)
{
	return map_find(&probes->recordings, &id);
}

static inline int settings_map(const struct probes *probes)
{
	return bpf_map__fd(probes->loaded.object->maps.settings_table);
}

static inline bool is_sampling(const struct recording *recording, enum sampled_event event)
{
	return level_hooks[recording->level] & HOOK_BIT(sampler_hook(event));
}
