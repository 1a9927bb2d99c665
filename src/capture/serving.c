#include "capture/serving.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "capture/probes/loader.h"
#include "serving.skel.h"

#define SERVERS_BYTES (MOST_SERVERS * sizeof(struct served))

_Static_assert(sizeof(struct port) == sizeof(struct server_port), "a port is a key");

bool serving_load(struct serving *serving, struct error *error)
{
	void *servers = MAP_FAILED;

	loader_silence_libbpf();
	serving->object = serving_bpf__open_and_load();
	if (serving->object && !serving_bpf__attach(serving->object))
		servers = mmap(NULL, SERVERS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			       bpf_map__fd(serving->object->maps.servers), 0);
	if (servers != MAP_FAILED) {
		serving->servers = servers;
		return true;
	}
	error_system(error, "cannot load the probes");
	serving_unload(serving);
	return false;
}

void serving_unload(struct serving *serving)
{
	if (serving->servers)
		munmap(serving->servers, SERVERS_BYTES);
	serving_bpf__destroy(serving->object);
	*serving = (struct serving){0};
}

int serving_watch(struct serving *serving, uint64_t cgroup, double max_pause_s)
{
	for (uint32_t slot = 0; serving->object && slot < MOST_SERVERS; slot++) {
		if (serving->cgroups[slot])
			continue;
		serving->servers[slot].max_pause_ns = max_pause_s * SECOND_NS;
		if (bpf_map_update_elem(bpf_map__fd(serving->object->maps.cgroups), &cgroup, &slot,
					BPF_NOEXIST))
			break;
		serving->cgroups[slot] = cgroup;
		return slot;
	}
	return -1;
}

static bool has_port(const struct ports *ports, const struct port *wanted)
{
	array_each (port, &ports->list)
		if (!memcmp(port, wanted, sizeof(*port)))
			return true;
	return false;
}

size_t serving_set_ports(struct serving *serving, int slot, const struct ports *ports)
{
	int table = bpf_map__fd(serving->object->maps.ports), owner;
	struct ports stale = {0};
	struct port key;
	size_t count = 0;

	array_each (port, &ports->list)
		bpf_map_update_elem(table, port, &slot, BPF_NOEXIST);
	for (const void *last = NULL; !bpf_map_get_next_key(table, last, &key); last = &key) {
		if (bpf_map_lookup_elem(table, &key, &owner) || owner != slot)
			continue;
		if (has_port(ports, &key))
			count++;
		else
			array_push(&stale.list, key);
	}
	array_each (port, &stale.list)
		bpf_map_delete_elem(table, port);
	array_free(&stale.list);
	return count;
}

void serving_forget(struct serving *serving, int slot)
{
	serving_set_ports(serving, slot, &(struct ports){0});
	bpf_map_delete_elem(bpf_map__fd(serving->object->maps.cgroups), &serving->cgroups[slot]);
	serving->cgroups[slot] = 0;
	serving->servers[slot].generation++;
}
