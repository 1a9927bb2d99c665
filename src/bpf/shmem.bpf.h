/* Shared memory and files on tmpfs. They outlive processes, so their pages are counted by inode. */
#pragma once

#include "bpf/pages.bpf.h"

#define TMPFS_MAGIC 0x01021994
/* The mount behind anonymous shared mappings, System V segments and memfd_create. */
#define SB_KERNMOUNT (1 << 22)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, __u64);
	__type(value, struct shmem_inode);
} shmem_inodes SEC(".maps");

static __always_inline bool is_shmem(struct inode *inode)
{
	return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC;
}

static __always_inline void shmem_forget(__u64 cache, __u64 owner)
{
	if (!bpf_map_delete_elem(&shmem_inodes, &cache))
		hold(owner, HELD_INODES, -1);
}

static __always_inline struct shmem_inode *shmem_obtain(const struct thread *thread, __u64 address)
{
	struct shmem_inode *entry = bpf_map_lookup_elem(&shmem_inodes, &address);
	struct address_space *cache = (void *)address;
	struct inode *inode = BPF_CORE_READ(cache, host);
	__u64 number = BPF_CORE_READ(inode, i_ino);

	if (entry && entry->number == number)
		return entry;
	/* An inode that was wholly in swap has gone unseen. */
	if (entry) {
		pages_post(entry->recording, 0, entry->kind, -entry->pages);
		shmem_forget(address, entry->owner);
	}

	bool is_shared_memory = BPF_CORE_READ(inode, i_sb, s_flags) & SB_KERNMOUNT ||
				BPF_CORE_READ(cache, i_mmap.rb_root.rb_node);
	struct shmem_inode fresh = {.owner = thread->owner,
				    .number = number,
				    .recording = thread->who.recording,
				    .kind = is_shared_memory ? PAGES_SHARED : PAGES_TMPFS};

	if ((!is_shared || has_room(thread->owner, HELD_INODES)) &&
	    !bpf_map_update_elem(&shmem_inodes, &address, &fresh, BPF_NOEXIST))
		hold(thread->owner, HELD_INODES, 1);
	return bpf_map_lookup_elem(&shmem_inodes, &address);
}

static __always_inline void shmem_count(struct thread *thread, struct shmem_inode *entry,
					__s64 pages)
{
	atomic_add(&entry->pages, pages);
	if (thread && thread->who.recording == entry->recording)
		pages_count(thread, entry->kind, pages);
	else
		pages_post(entry->recording, 0, entry->kind, pages);
}

/* The current thread has added a folio of that order. Below 0, it has opened the file. */
__noinline int shmem_use(struct thread *thread, __u64 cache, int order)
{
	__s64 resident = BPF_CORE_READ((struct address_space *)cache, nrpages);

	if (!thread || !resident)
		return 0;

	struct shmem_inode *entry = shmem_obtain(thread, cache);

	if (!entry)
		return order < 0
			       ? 0
			       : pages_post(thread->who.recording, 0, PAGES_UNTRACKED, 1 << order);
	if (order > entry->largest_order)
		entry->largest_order = order;
	/* A file that was there before the job is memory that it needs all the same. */
	if (order < 0 && !entry->pages)
		shmem_count(thread, entry, resident);
	else if (order >= 0 && entry->pages < resident)
		shmem_count(thread, entry, 1 << order);
	return 0;
}

static __always_inline void shmem_note_opened(struct thread *thread, struct inode *inode)
{
	if (is_counting_pages && is_shmem(inode))
		shmem_use(thread, (__u64)BPF_CORE_READ(inode, i_mapping), -1);
}

/* Comes before the cache's own count falls. The argument is a page or a folio, which begin alike.
 */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int on_cache_removal(__u64 *context)
{
	__u64 cache = (__u64)BPF_CORE_READ((struct page *)context[0], mapping);
	struct shmem_inode *entry = bpf_map_lookup_elem(&shmem_inodes, &cache);

	if (!entry)
		return 0;

	__s64 left =
		BPF_CORE_READ((struct address_space *)cache, nrpages) - (1 << entry->largest_order);

	if (left < 0)
		left = 0;
	if (left < entry->pages)
		shmem_count(thread_find_among_all(current_task()), entry, left - entry->pages);
	if (!left)
		shmem_forget(cache, entry->owner);
	return 0;
}
