/* Page counts. Each thread gathers its own and posts them in batches, as a memory cgroup does. */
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

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct page_totals);
} page_totals SEC(".maps");

volatile __u64 page_epoch;

static const struct page_changes no_changes;
static const struct page_totals no_totals;

/* As a number, since the verifier allows no arithmetic on the pointer. */
static __always_inline __u64 first_argument(const __u64 *context)
{
	__u64 address;

	read_kernel(&address, sizeof(address), context);
	return address;
}

static __always_inline void raise_to(__s64 *farthest, __s64 value)
{
	if (value > *farthest)
		*farthest = value;
}

__noinline int pages_post(__u32 recording, struct page_batch *batch)
{
	struct page_totals *totals = bpf_map_lookup_elem(&page_totals, &recording);

	if (!totals && bpf_map_lookup_elem(&settings_table, &recording)) {
		bpf_map_update_elem(&page_totals, &recording, &no_totals, BPF_NOEXIST);
		totals = bpf_map_lookup_elem(&page_totals, &recording);
	}
	if (!totals || !batch)
		return 0;
	atomic_add(&totals->net[PAGES_ANONYMOUS], batch->net[PAGES_ANONYMOUS]);
	if (batch->net[PAGES_SHARED] | batch->net[PAGES_TMPFS] | batch->net[PAGES_UNTRACKED]) {
#pragma unroll
		for (int kind = PAGES_SHARED; kind < PAGE_KINDS; kind++)
			atomic_add(&totals->net[kind], batch->net[kind]);
	}

	__u64 epoch = page_epoch;
	struct page_highs *highs = &totals->highs[epoch & 1];
	__s64 in_peak = totals->net[PAGES_ANONYMOUS] + totals->net[PAGES_SHARED];
	__s64 tmpfs = totals->net[PAGES_TMPFS];

	if (highs->epoch != epoch)
		*highs = (struct page_highs){epoch, {in_peak, tmpfs, in_peak + tmpfs}};
	raise_to(&highs->sums[SUM_IN_PEAK], in_peak);
	raise_to(&highs->sums[SUM_TMPFS], tmpfs);
	raise_to(&highs->sums[SUM_ALL], in_peak + tmpfs);
	return 0;
}

/* For pages that are freed by a task other than their owner. */
__noinline int pages_post_one(__u32 recording, __u64 kind, __s64 pages)
{
	struct page_batch batch = {};

	barrier_var(kind);
	if (kind < PAGE_KINDS)
		batch.net[kind] = pages;
	return pages_post(recording, &batch);
}

/* A count is lost if it races with a reading, or if the table is full. It then shows as drift. */
static __always_inline struct page_changes *post_to_owner(struct page_owner owner, __s64 pages)
{
	struct page_changes *changes = bpf_map_lookup_elem(&page_counts, &owner);

	if (!changes) {
		bpf_map_update_elem(&page_counts, &owner, &no_changes, BPF_NOEXIST);
		changes = bpf_map_lookup_elem(&page_counts, &owner);
	}
	if (changes)
		atomic_add(&changes->net[PAGES_ANONYMOUS], pages);
	return changes;
}

__noinline int pages_flush(struct thread *thread)
{
	struct resident_memory resident = {};
	struct page_batch batch = {};

	if (!thread)
		return 0;
	read_memory(&resident, thread, bpf_get_current_task());
	__builtin_memcpy(batch.net, thread->pages.unposted, sizeof(thread->pages.unposted));
	__builtin_memset(thread->pages.unposted, 0, sizeof(thread->pages.unposted));

	__u64 now = clock_ns();
	struct page_changes *own =
		post_to_owner((struct page_owner){thread->who.process, thread->pages.group,
						  thread->who.recording},
			      batch.net[PAGES_ANONYMOUS]);

	if (own) {
		raise_to(&own->rise, own->net[PAGES_ANONYMOUS]);
		raise_to(&own->fall, -own->net[PAGES_ANONYMOUS]);
		own->turnover += thread->pages.turnover;
		own->resident_ns = now;
		own->resident = resident;
	}
	thread->pages.turnover = 0;
	return pages_post(thread->who.recording, &batch);
}

static __always_inline void pages_gather(struct thread *thread, __u64 kind, __s64 pages)
{
	barrier_var(kind);
	if (kind < PAGES_UNTRACKED)
		thread->pages.unposted[kind] += pages;
	thread->pages.turnover += pages < 0 ? -pages : pages;
}

static __always_inline void pages_count(struct thread *thread, __u64 kind, __s64 pages)
{
	pages_gather(thread, kind, pages);
	if (thread->pages.turnover >= PAGE_BATCH)
		pages_flush(thread);
}

/*
 * A page's purpose is known only once it is in use, so a thread's latest page is examined later.
 * Counts the page if it is anonymous. Returns its page cache if it has one.
 */
static __always_inline __u64 pages_settle_latest(struct thread *thread)
{
	struct page *page = (void *)thread->pages.latest;
	/* The essential hooks call this too, and must load on kernels that lack this field. */
	__u64 mapping =
		bpf_core_field_exists(page->mapping) ? (__u64)BPF_CORE_READ(page, mapping) : 0;

	if ((mapping & MAPPING_FLAGS) != MAPPING_ANONYMOUS)
		return mapping & MAPPING_FLAGS ? 0 : mapping;
	thread->pages.latest = 0;
	pages_count(thread, PAGES_ANONYMOUS, 1LL << thread->pages.latest_order);
	return 0;
}

/* Called when the current thread is switched out, or execs. It allocates nothing. */
static __always_inline void pages_leave(struct thread *thread)
{
	if (!is_counting_pages)
		return;
	if (thread->pages.latest)
		pages_settle_latest(thread);
	if (thread->pages.turnover)
		pages_flush(thread);
}
