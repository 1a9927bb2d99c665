/* Shared memory and files on tmpfs. They outlive processes, so their pages are counted by inode. */
#pragma once

#include "bpf/pages.bpf.h"

#define TMPFS_MAGIC 0x01021994
/* The mount behind anonymous shared mappings, System V segments and memfd_create. */
#define SB_KERNMOUNT (1 << 22)
#define ORDER_BITS 0x3f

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
		count_entries(owner, TABLE_INODES, -1);
}

static __always_inline void count_for(struct thread *thread, const struct shmem_inode *entry,
				      __s64 pages)
{
	if (thread && thread->who.recording == entry->recording)
		pages_count(thread, entry->kind, pages);
	else
		pages_post_one(entry->recording, entry->kind, pages);
}

/* Counts all of the inode's pages, since the job also needs a file that existed before it. */
static __always_inline bool shmem_enter(struct thread *thread, __u64 address, __s64 resident)
{
	struct address_space *cache = (void *)address;
	struct inode *inode = BPF_CORE_READ(cache, host);
	bool is_shared_memory = BPF_CORE_READ(inode, i_sb, s_flags) & SB_KERNMOUNT ||
				BPF_CORE_READ(cache, i_mmap.rb_root.rb_node);
	struct shmem_inode entry = {thread->owner, BPF_CORE_READ(inode, i_ino), resident,
				    thread->who.recording,
				    is_shared_memory ? PAGES_SHARED : PAGES_TMPFS};

	if ((is_shared && !has_room(thread->owner, TABLE_INODES)) ||
	    bpf_map_update_elem(&shmem_inodes, &address, &entry, BPF_NOEXIST))
		return bpf_map_lookup_elem(&shmem_inodes, &address);
	count_entries(thread->owner, TABLE_INODES, 1);
	pages_gather(thread, entry.kind, resident);
	return true;
}

/* The current thread has added `added` pages to the file. */
__noinline int shmem_use(struct thread *thread, __u64 cache, __s64 added)
{
	struct shmem_inode *entry = bpf_map_lookup_elem(&shmem_inodes, &cache);
	__s64 resident = BPF_CORE_READ((struct address_space *)cache, nrpages);

	if (!thread || !resident)
		return 0;
	/*
	 * An inode that was entirely in swap was freed unnoticed, and this one has reused its
	 * address.
	 */
	if (entry && entry->number != BPF_CORE_READ((struct address_space *)cache, host, i_ino)) {
		pages_post_one(entry->recording, entry->kind, -entry->pages);
		shmem_forget(cache, entry->owner);
		entry = NULL;
	}
	if (!entry && !shmem_enter(thread, cache, resident))
		return pages_post_one(thread->who.recording, PAGES_UNTRACKED, added);
	if (!entry)
		return thread->pages.turnover >= PAGE_BATCH ? pages_flush(thread) : 0;

	/*
	 * Catch up with missed pages in small steps, so that racing threads cannot multiply the
	 * correction.
	 */
	__s64 missing = resident - entry->pages;
	__s64 pages = missing < 2 * added ? missing : 2 * added;

	if (pages > 0) {
		atomic_add(&entry->pages, pages);
		count_for(thread, entry, pages);
	}
	return 0;
}

/*
 * This is deep in a call chain that shares 512 bytes of stack, so it leaves the posting for later.
 */
__noinline int shmem_open(struct thread *thread, __u64 cache)
{
	__s64 resident = BPF_CORE_READ((struct address_space *)cache, nrpages);

	if (thread && resident && !bpf_map_lookup_elem(&shmem_inodes, &cache))
		shmem_enter(thread, cache, resident);
	return 0;
}

static __always_inline void shmem_note_opened(struct thread *thread, struct inode *inode)
{
	if (is_counting_pages && is_shmem(inode))
		shmem_open(thread, (__u64)BPF_CORE_READ(inode, i_mapping));
}

/* The kernel has kept a folio's order in three different places. */
static __always_inline __s64 folio_pages(struct folio *folio)
{
	if (!(first_word(folio) >> bpf_core_enum_value(enum pageflags, PG_head) & 1))
		return 1;
	if (bpf_core_field_exists(struct page, compound_order)) {
		struct page *second = (void *)((char *)folio + bpf_core_type_size(struct page));

		return 1LL << BPF_CORE_READ(second, compound_order);
	}
	if (bpf_core_field_exists(folio->_folio_order))
		return 1LL << BPF_CORE_READ(folio, _folio_order);
	return 1LL << (BPF_CORE_READ(folio, _flags_1) & ORDER_BITS);
}

/* Comes before the cache's own count falls. The argument is a page or a folio, which begin alike.
 */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int on_cache_removal(__u64 *context)
{
	void *folio = (void *)first_argument(context);
	__u64 cache = (__u64)BPF_CORE_READ((struct page *)folio, mapping);
	struct shmem_inode *entry = bpf_map_lookup_elem(&shmem_inodes, &cache);

	if (!entry)
		return 0;

	__s64 resident = BPF_CORE_READ((struct address_space *)cache, nrpages), held = entry->pages;
	__s64 left = (resident < held ? resident : held) - folio_pages(folio);

	if (left < 0)
		left = 0;
	atomic_add(&entry->pages, left - held);
	count_for(thread_find_among_all(current_task()), entry, left - held);
	if (!left)
		shmem_forget(cache, entry->owner);
	return 0;
}
