/*
 * Counts the pages that the job allocates and frees. RSS cannot show this: a forked child's RSS
 * includes all of its parent's pages, and does not change at a copy-on-write.
 */
#pragma once

#include "bpf/address_spaces.bpf.h"
#include "bpf/buffers.bpf.h"
#include "bpf/shmem.bpf.h"

#define GFP_MOVABLE 0x8 /* set for all pages of processes and of the page cache */
#define GFP_ZERO 0x100
#define PF_MEMALLOC 0x800
#define RECENT_SETS 512
/* A batch holds at most 31 pages, but not every allocation enters it. */
#define RECENT_ALLOCATIONS 256
#define PAGE_STRUCT_BYTES 64

/*
 * A new page waits in its CPU's LRU batch. If it is unmapped meanwhile, whoever next fills the
 * batch frees it. So the owners of each CPU's latest pages are kept. Each one that is lost makes
 * the count drift, so a set has room for two.
 */
struct recent_page {
	__u64 page, group;
	__u32 recording, serial;
};

struct recent_pages {
	struct recent_page sets[RECENT_SETS][2];
	__u32 allocations;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct recent_pages);
} recent_pages SEC(".maps");

static __always_inline struct recent_page *recent_set(struct recent_pages *recent, __u64 page)
{
	return recent->sets[page / PAGE_STRUCT_BYTES % RECENT_SETS];
}

static __always_inline struct recent_page *recent_add(__u64 page)
{
	struct recent_pages *recent = bpf_map_lookup_elem(&recent_pages, &(__u32){0});

	if (!recent)
		return NULL;

	struct recent_page *set = recent_set(recent, page);

	if (set[0].page && set[0].page != page)
		set[1] = set[0];
	set[0] = (struct recent_page){.page = page, .serial = ++recent->allocations};
	return set;
}

/* An old entry is ignored, since another CPU may have given the page to a new owner. */
static __always_inline struct recent_page *recent_take(__u64 page)
{
	struct recent_pages *recent = bpf_map_lookup_elem(&recent_pages, &(__u32){0});

	if (!recent)
		return NULL;

	struct recent_page *slot = recent_set(recent, page);

	if (slot->page != page && (++slot)->page != page)
		return NULL;
	slot->page = 0;
	return recent->allocations - slot->serial < RECENT_ALLOCATIONS ? slot : NULL;
}

static __always_inline struct thread *counted_thread(struct task_struct *task)
{
	struct thread *thread = thread_find_among_all(task);

	return thread && !thread->before_exec ? thread : NULL;
}

static __always_inline void settle_latest(struct thread *thread)
{
	__u64 cache = thread->pages.latest ? pages_settle_latest(thread) : 0;

	if (!cache)
		return;
	thread->pages.latest = 0;
	if (is_shmem(BPF_CORE_READ((struct address_space *)cache, host)))
		shmem_use(thread, cache, 1LL << thread->pages.latest_order);
}

SEC("tp_btf/mm_page_alloc")
int on_page_allocation(__u64 *context)
{
	if (!(context[2] & GFP_MOVABLE)) {
		/* Page tables and kernel stacks come zeroed, one page at a time. No buffer does. */
		if ((context[1] || !(context[2] & GFP_ZERO)) && counted_thread(current_task()))
			note_kernel_pages(1ULL << context[1]);
		return 0;
	}

	__u64 page = first_argument(context);
	struct task_struct *task = current_task();
	struct thread *thread = counted_thread(task);
	struct recent_page *slot = recent_add(page);

	if (!slot || !thread)
		return 0;
	settle_latest(thread);
	/* The few pages that an exec takes are the next program's. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;
	slot->group = thread->pages.group;
	slot->recording = thread->who.recording;
	thread->pages.latest = page;
	thread->pages.latest_order = context[1];
	return 0;
}

__noinline int release_for(__u64 group, __u32 recording, __s64 pages)
{
	post_to_owner((struct page_owner){0, group, recording}, -pages);
	return pages_post_one(recording, PAGES_ANONYMOUS, -pages);
}

/* Returns whether the pages are those of a job's process whose /proc file the task is reading. */
__noinline int release_for_reader(__s64 pages)
{
	const struct page_owner *owner = address_space_being_read(current_task());

	if (!owner)
		return false;
	release_for(owner->group, owner->recording, pages);
	return true;
}

SEC("tp_btf/mm_page_free")
int on_page_release(__u64 *context)
{
	__u64 page = first_argument(context);

	if (((__u64)BPF_CORE_READ((struct page *)page, mapping) & MAPPING_FLAGS) !=
	    MAPPING_ANONYMOUS)
		return 0;

	struct task_struct *task = current_task();
	const struct recent_page *slot = recent_take(page);
	__s64 pages = 1LL << context[1];

	/*
	 * Reclaim and compaction free pages of any process, but the owner still needs their
	 * contents.
	 */
	if (BPF_CORE_READ(task, flags) & PF_MEMALLOC)
		return 0;

	struct thread *thread = counted_thread(task);

	if (thread)
		settle_latest(thread);

	if (!slot && is_in_read(task) && release_for_reader(pages))
		return 0;
	if (thread && (!slot || slot->group == thread->pages.group))
		pages_count(thread, PAGES_ANONYMOUS, -pages);
	else if (slot && slot->recording)
		release_for(slot->group, slot->recording, pages);
	return 0;
}
