/* Counts of pages. A thread gathers its own, and posts them in batches as a memory cgroup does. */
#pragma once

#include "bpf/page_records.h"
#include "bpf/sending.bpf.h"

#define PAGE_BATCH 32
#define MAPPING_FLAGS 3
#define MAPPING_ANONYMOUS 1

/* Preallocated, since the scheduler's hook posts too. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct page_owner);
	__type(value, struct page_changes);
} page_counts SEC(".maps");

static const struct page_changes no_changes;

static __always_inline struct page_changes *changes_of(struct page_owner owner)
{
	struct page_changes *changes = bpf_map_lookup_elem(&page_counts, &owner);

	if (changes)
		return changes;
	bpf_map_update_elem(&page_counts, &owner, &no_changes, BPF_NOEXIST);
	return bpf_map_lookup_elem(&page_counts, &owner);
}

static __always_inline void reach(__s64 *farthest, __s64 value)
{
	if (value > *farthest)
		*farthest = value;
}

__noinline int note_extremes(struct page_changes *changes)
{
	if (!changes)
		return 0;

	__s64 in_peak = changes->net[PAGES_ANONYMOUS] + changes->net[PAGES_SHARED];

	reach(&changes->rise, in_peak);
	reach(&changes->fall, -in_peak);
	reach(&changes->tmpfs_rise, changes->net[PAGES_TMPFS]);
	reach(&changes->total_rise, in_peak + changes->net[PAGES_TMPFS]);
	return 0;
}

/* For pages that another than their owner releases. */
__noinline int pages_post(__u32 recording, __u64 group, __u64 kind, __s64 pages)
{
	struct page_changes *changes = changes_of((struct page_owner){0, group, recording});

	barrier_var(kind);
	if (changes && kind < PAGE_KINDS)
		atomic_add(&changes->net[kind], pages);
	return note_extremes(changes);
}

/* While the table is full, the thread keeps its counts. */
__noinline int pages_flush(struct thread *thread)
{
	if (!thread)
		return 0;

	__u32 recording = thread->who.recording;
	struct page_changes *all = changes_of((struct page_owner){0, 0, recording});
	struct page_changes *own = changes_of(
		(struct page_owner){thread->who.process, thread->pages.group, recording});

	if (!all || !own)
		return 0;
	atomic_add(&own->net[PAGES_ANONYMOUS], thread->pages.unposted[PAGES_ANONYMOUS]);
	own->turnover += thread->pages.turnover;
	own->resident_ns = clock_ns();
	read_memory(&own->resident, thread, bpf_get_current_task());
#pragma unroll
	for (int kind = 0; kind < PAGES_UNTRACKED; kind++) {
		atomic_add(&all->net[kind], thread->pages.unposted[kind]);
		thread->pages.unposted[kind] = 0;
	}
	thread->pages.turnover = 0;
	note_extremes(own);
	return note_extremes(all);
}

static __always_inline void pages_count(struct thread *thread, __u64 kind, __s64 pages)
{
	barrier_var(kind);
	if (kind < PAGES_UNTRACKED)
		thread->pages.unposted[kind] += pages;
	thread->pages.turnover += pages < 0 ? -pages : pages;
	if (thread->pages.turnover >= PAGE_BATCH)
		pages_flush(thread);
}

/*
 * What a page is for shows only once it has been put to use, so a thread's latest is looked at
 * later. Counts it if it is anonymous. Returns its page cache if it has one.
 */
static __always_inline __u64 pages_settle_latest(struct thread *thread)
{
	struct page *page = (void *)thread->pages.latest;
	__u64 mapping = (__u64)BPF_CORE_READ(page, mapping);

	if ((mapping & MAPPING_FLAGS) != MAPPING_ANONYMOUS)
		return mapping & MAPPING_FLAGS ? 0 : mapping;
	thread->pages.latest = 0;
	pages_count(thread, PAGES_ANONYMOUS, 1LL << thread->pages.latest_order);
	return 0;
}

/* When the current thread leaves its CPU or its program. Allocates nothing. */
static __always_inline void pages_leave(struct thread *thread)
{
	if (!is_counting_pages)
		return;
	if (thread->pages.latest)
		pages_settle_latest(thread);
	if (thread->pages.turnover)
		pages_flush(thread);
}
