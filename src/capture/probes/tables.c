#include "capture/probes/tables.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "bpf/page_records.h"
#include "probes.skel.h"

#define STEP_ENTRIES 256
#define STEP_BYTES (256 << 10)
/* The hash is truncated, or it could be inverted. */
#define HIDDEN_BITS 24

static void name_end(char *text, size_t size, const struct link_end *end, enum transport transport,
		     uint64_t secret)
{
	const struct in6_addr *address = (const void *)end->address;
	char host[INET6_ADDRSTRLEN];

	if (transport == TRANSPORT_UNIX && end->address[0]) {
		snprintf(text, size, "%llx",
			 (unsigned long long)hash_number(hash_number(secret, end->address[0]),
							 end->port) >>
				 HIDDEN_BITS);
	} else if (transport == TRANSPORT_CROSS_MEMORY) {
		snprintf(text, size, "%llu:%llu", end->address[0], end->port);
	} else if (end->port) {
		bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);

		inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address->s6_addr32[is_ipv4 ? 3 : 0], host,
			  sizeof(host));
		snprintf(text, size, "%s:%llu", host, end->port);
	}
}

/* Returns whether to remove the entry. */
typedef bool entry_visitor(const struct sweep *sweep, const void *key, void *value, void *context);

/* A sweep visits every bucket, and the daemon's large tables take over a millisecond each. */
static bool is_empty(const struct sweep *sweep, enum shared_table kind)
{
	for (int account = 0; sweep->counts_entries && account < ACCOUNTS; account++)
		if (sweep->object->bss->held[account][kind])
			return false;
	return sweep->counts_entries;
}

static size_t each_entry(const struct sweep *sweep, enum shared_table kind, entry_visitor *visit,
			 void *context)
{
	if (is_empty(sweep, kind))
		return 0;

	struct probes_bpf *object = sweep->object;
	const struct bpf_map *map = kind == TABLE_LINKS	   ? object->maps.links
				    : kind == TABLE_INODES ? object->maps.shmem_inodes
							   : object->maps.open_files;
	size_t key_bytes = bpf_map__key_size(map), value_bytes = bpf_map__value_size(map);
	AUTO_FREE char *keys = alloc_resize(NULL, STEP_ENTRIES, key_bytes);
	AUTO_FREE char *values = alloc_resize(NULL, STEP_ENTRIES, value_bytes);
	__u32 position, *from = NULL;
	size_t total = 0;

	for (int status = 0; !status; from = &position) {
		__u32 count = STEP_ENTRIES;

		status = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, values,
					      &count, NULL);
		for (size_t i = 0; i < count && (!status || status == -ENOENT); i++) {
			void *key = keys + i * key_bytes, *value = values + i * value_bytes;
			uint64_t owner = kind == TABLE_LINKS ? ((struct link_key *)key)->owner
					 : kind == TABLE_INODES
						 ? ((struct shmem_inode *)value)->owner
						 : ((struct open_file *)value)->owner;

			if (visit(sweep, key, value, context) &&
			    !bpf_map_delete_elem(bpf_map__fd(map), key))
				__atomic_fetch_sub(&object->bss->held[ACCOUNT_OF(owner)][kind], 1,
						   __ATOMIC_RELAXED);
			total++;
		}
	}
	return total;
}

static bool visit_open_file(const struct sweep *sweep, const void *key, void *value, void *context)
{
	struct usage_record *record = &((struct open_file *)value)->record;
	size_t size = USAGE_RECORD_BYTES(record->traced_calls % CALLS_PER_RECORD);
	/* An entry is made blank, and named a moment later. */
	int64_t since_ns =
		record->base.who.recording
			? sweep->wanted_since_ns(record->base.who.recording, sweep->context)
			: NOT_ASKED;
	byte_list *kept = context;

	(void)key;
	if (since_ns == RECORDING_IS_OVER || !record->open_file ||
	    record->open_file != record->open_file_again ||
	    (int64_t)record->usage.time.to < since_ns)
		return since_ns == RECORDING_IS_OVER;
	record->base.size = size;
	record->base.time_ns = clock_now_ns();
	if (!kept->items || kept->count + size > kept->capacity) {
		kept->capacity = (kept->count + size) * 2;
		kept->items = alloc_resize(kept->items, kept->capacity, 1);
	}
	memcpy(kept->items + kept->count, record, size);
	kept->count += size;
	if (kept->count >= STEP_BYTES && sweep->take_open_files)
		sweep->take_open_files(kept, sweep->context);
	return false;
}

size_t tables_sweep_open_files(const struct sweep *sweep, byte_list *records)
{
	return each_entry(sweep, TABLE_OPEN_FILES, visit_open_file, records);
}

static bool visit_link(const struct sweep *sweep, const void *entry, void *totals, void *context)
{
	const struct link_key *key = entry;
	int64_t since_ns = sweep->wanted_since_ns(key->recording, sweep->context);
	struct link link = {key->process, key->recording, key->transport,
			    .totals = *(struct link_totals *)totals};

	(void)context;
	if (since_ns == NOT_ASKED || since_ns == RECORDING_IS_OVER)
		return since_ns == RECORDING_IS_OVER;
	name_end(link.own, sizeof(link.own), &key->own, link.transport, sweep->secret);
	name_end(link.other, sizeof(link.other), &key->other, link.transport, sweep->secret);
	return sweep->take_link(&link, sweep->context);
}

size_t tables_sweep_links(const struct sweep *sweep)
{
	return each_entry(sweep, TABLE_LINKS, visit_link, NULL);
}

static bool visit_inode(const struct sweep *sweep, const void *key, void *inode, void *context)
{
	(void)key, (void)context;
	return sweep->wanted_since_ns(((struct shmem_inode *)inode)->recording, sweep->context) ==
	       RECORDING_IS_OVER;
}

void tables_sweep_inodes(const struct sweep *sweep)
{
	each_entry(sweep, TABLE_INODES, visit_inode, NULL);
}
