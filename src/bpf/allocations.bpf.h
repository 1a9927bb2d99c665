/*
 * Counts the pages that the job allocates and frees. RSS cannot show this: a forked child's RSS
 * includes all of its parent's pages, and does not change at a copy-on-write.
 */
#pragma once

#include "bpf/address_spaces.bpf.h"
#include "bpf/buffers.bpf.h"
#include "bpf/shmem.bpf.h"

#define GFP_MOVABLE 0x8 /* set for all pages of processes and of the page cache */
#define PF_MEMALLOC 0x800
#define RECENT_PAGES 256
#define PAGE_STRUCT_BYTES 64

/*
 * A new page waits in its CPU's LRU batch. If it is unmapped meanwhile, whoever next fills the
 * batch frees it. So the owners of each CPU's latest pages are kept.
 */
struct recent_pages {
	struct recent_page {
		__u64 page, group, recording;
	} slots[RECENT_PAGES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct recent_pages);
} recent_pages SEC(".maps");

static __always_inline struct recent_page *recent_slot(__u64 page)
{
	struct recent_pages *recent = bpf_map_lookup_elem(&recent_pages, &(__u32){0});

	return recent ? &recent->slots[page / PAGE_STRUCT_BYTES % RECENT_PAGES] : NULL;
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
		if (counted_thread(current_task()))
			note_kernel_pages(1ULL << context[1]);
		return 0;
	}

	__u64 page = first_argument(context);
	struct task_struct *task = current_task();
	struct thread *thread = counted_thread(task);
	struct recent_page *slot = recent_slot(page);

	if (!slot)
		return 0;
	*slot = (struct recent_page){.page = page};
	if (!thread)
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

static __always_inline void release_for(struct page_owner owner, __s64 pages)
{
	post_to_owner(owner, -pages);
	pages_post_one(owner.recording, PAGES_ANONYMOUS, -pages);
}

SEC("tp_btf/mm_page_free")
int on_page_release(__u64 *context)
{
	__u64 page = first_argument(context);

	if (((__u64)BPF_CORE_READ((struct page *)page, mapping) & MAPPING_FLAGS) !=
	    MAPPING_ANONYMOUS)
		return 0;

	struct task_struct *task = current_task();
	struct recent_page *slot = recent_slot(page);
	__s64 pages = 1LL << context[1];

	/*
	 * Reclaim and compaction free pages of any process, but the owner still needs their
	 * contents.
	 */
	if (!slot || BPF_CORE_READ(task, flags) & PF_MEMALLOC)
		return 0;

	struct thread *thread = counted_thread(task);
	bool is_recent = slot->page == page;

	if (thread)
		settle_latest(thread);
	if (is_recent)
		slot->page = 0;

	const struct page_owner *read = is_recent ? NULL : address_space_being_read(task);

	if (read)
		release_for(*read, pages);
	else if (thread && (!is_recent || slot->group == thread->pages.group))
		pages_count(thread, PAGES_ANONYMOUS, -pages);
	else if (is_recent && slot->recording)
		release_for((struct page_owner){0, slot->group, slot->recording}, pages);
	return 0;
}
