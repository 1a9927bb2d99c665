#include "model/legacy_keys.h"

#include <string.h>

#include "base/alloc.h"

/* clang-format off */
#define BUDGET_KEYS(at) \
	{at "bound", KEY_PART}, \
	{at "budget", KEY_SECTION}, \
	{at "budget.compute", KEY_SHARE}, \
	{at "budget.memory", KEY_SHARE}, \
	{at "budget.communication", KEY_SHARE}, \
	{at "budget.synchronization", KEY_SHARE}, \
	{at "budget.io", KEY_SHARE}, \
	{at "budget.gpu", KEY_SHARE}, \
	{at "budget.system", KEY_SHARE}, \
	{at "budget.cpu_wait", KEY_SHARE}, \
	{at "budget.idle", KEY_SHARE}, \
	{at "budget.unknown", KEY_SHARE}

#define TRANSPORT_KEYS(at) \
	{at, KEY_SECTION}, \
	{at ".sent_bytes", KEY_FIGURE}, \
	{at ".received_bytes", KEY_FIGURE}, \
	{at ".messages", KEY_FIGURE}, \
	LEGACY_ROWS(at ".message_sizes"), \
	{at ".message_sizes[].from_bytes", KEY_FIGURE}, \
	{at ".message_sizes[].messages", KEY_FIGURE}

#define PARTY_KEYS(at) \
	{at, KEY_SECTION}, \
	{at ".name", KEY_TEXT}, \
	{at ".rank", KEY_FIGURE}, \
	{at ".is_outside", KEY_FLAG}

#define SIZE_KEYS(at) \
	LEGACY_ROWS(at), \
	{at "[].from_bytes", KEY_FIGURE}, \
	{at "[].calls", KEY_FIGURE}

#define CALL_KEYS(at) \
	{at "read_bytes", KEY_FIGURE}, \
	{at "write_bytes", KEY_FIGURE}, \
	{at "read_calls", KEY_FIGURE}, \
	{at "write_calls", KEY_FIGURE}, \
	{at "opens", KEY_FIGURE}, \
	{at "metadata_calls", KEY_FIGURE}, \
	{at "failed_calls", KEY_FIGURE}, \
	{at "cache_hit_share", KEY_SHARE}, \
	{at "time_s", KEY_FIGURE}

#define LOAD_KEYS(at) \
	{at "read_bytes", KEY_FIGURE}, \
	{at "write_bytes", KEY_FIGURE}, \
	{at "calls", KEY_FIGURE}, \
	{at "time_s", KEY_FIGURE}

#define PLACE_KEYS(at) \
	LEGACY_ROWS(at), \
	{at "[].path", KEY_TEXT}, \
	{at "[].host_path", KEY_TEXT}, \
	{at "[].fs_type", KEY_TEXT}, \
	CALL_KEYS(at "[].")
/* clang-format on */

static const struct legacy_key keys[] = {
	{"schema", KEY_FIGURE},
	LEGACY_TEXTS("command"),
	{"program", KEY_TEXT},
	{"redacted", KEY_FLAG},
	{"exit_code", KEY_FIGURE},
	{"signal", KEY_TEXT},
	{"killed_processes", KEY_FIGURE},
	LEGACY_ROWS("killed"),
	{"killed[].program", KEY_TEXT},
	{"killed[].pid", KEY_FIGURE},
	{"killed[].node", KEY_TEXT},
	{"killed[].end_s", KEY_FIGURE},
	{"killed[].signal", KEY_TEXT},
	{"killed[].exit_code", KEY_FIGURE},
	{"killed[].is_oom_kill", KEY_FLAG},
	{"killed[].resident_bytes", KEY_FIGURE},
	{"started_at", KEY_TEXT},
	{"wall_s", KEY_FIGURE},
	{"complete", KEY_FLAG},
	LEGACY_ROWS("gaps"),
	{"gaps[].id", KEY_TEXT},
	{"gaps[].summary", KEY_TEXT},
	{"gaps[].advice", KEY_TEXT},
	{"mode", KEY_TEXT},
	{"mode_advice", KEY_TEXT},
	{"level", KEY_TEXT},
	LEGACY_TEXTS("nodes"),
	LEGACY_ROWS("containers"),
	{"containers[].runtime", KEY_TEXT},
	{"containers[].image", KEY_TEXT},
	BUDGET_KEYS(""),
	{"budget_s", KEY_FIGURE},
	{"processes", KEY_FIGURE},
	{"threads", KEY_FIGURE},
	{"trace_events", KEY_FIGURE},

	{"job", KEY_SECTION},
	{"job.source", KEY_TEXT},
	{"job.id", KEY_TEXT},
	{"job.step", KEY_TEXT},
	{"job.recorded", KEY_TEXT},
	{"job.is_nested", KEY_FLAG},
	{"job.lacks_script", KEY_FLAG},
	LEGACY_TEXTS("job.missing_nodes"),
	{"job.name", KEY_TEXT},
	{"job.name_prefix", KEY_TEXT},
	{"job.user", KEY_TEXT},
	{"job.partition", KEY_TEXT},
	{"job.state", KEY_STATE},
	{"job.nodes", KEY_FIGURE},
	{"job.tasks", KEY_FIGURE},
	{"request", KEY_SECTION},
	{"request.nodes", KEY_FIGURE},
	{"request.cpus", KEY_FIGURE},
	{"request.gpus", KEY_FIGURE},
	{"request.memory_bytes", KEY_FIGURE},
	{"request.time_limit_s", KEY_FIGURE},

	LEGACY_ROWS("per_node"),
	{"per_node[].name", KEY_TEXT},
	{"per_node[].task_ids", KEY_TEXT},
	{"per_node[].cpu_s", KEY_FIGURE},
	{"per_node[].peak_bytes", KEY_FIGURE},
	{"per_node[].read_bytes", KEY_FIGURE},
	{"per_node[].write_bytes", KEY_FIGURE},
	{"per_node[].to_nodes_bytes", KEY_FIGURE},
	{"per_node[].from_nodes_bytes", KEY_FIGURE},
	{"per_node[].clock_ahead_s", KEY_FIGURE},
	{"per_node[].clock_behind_s", KEY_FIGURE},
	BUDGET_KEYS("per_node[]."),

	{"cpu", KEY_SECTION},
	{"cpu.total_s", KEY_FIGURE},
	{"cpu.user_s", KEY_FIGURE},
	{"cpu.system_s", KEY_FIGURE},
	{"cpu.recording_s", KEY_FIGURE},
	{"cpu.cores_busy", KEY_FIGURE},
	{"cpu.cores_wanted", KEY_FIGURE},
	{"cpu.scalar_share", KEY_SHARE},
	{"cpu.vector_share", KEY_SHARE},
	{"cpu.vector_share_by_bits", KEY_SECTION},
	{"cpu.vector_share_by_bits.64", KEY_SHARE},
	{"cpu.vector_share_by_bits.128", KEY_SHARE},
	{"cpu.vector_share_by_bits.256", KEY_SHARE},
	{"cpu.vector_share_by_bits.512", KEY_SHARE},
	{"cpu.vector_share_by_bits.scalable", KEY_SHARE},
	LEGACY_TEXTS("cpu.instruction_sets"),
	{"cpu.voluntary_switches", KEY_FIGURE},
	{"cpu.involuntary_switches", KEY_FIGURE},
	{"cpu.migrations", KEY_FIGURE},
	{"cpu.run_queue_wait_s", KEY_FIGURE},
	{"cpu.self_queued_s", KEY_FIGURE},
	{"cpu.recorder_queued_s", KEY_FIGURE},
	{"cpu.throttled_s", KEY_FIGURE},
	{"cpu.throttled_period_share", KEY_SHARE},
	{"cpu.samples", KEY_FIGURE},
	LEGACY_ROWS("cpu.objects"),
	{"cpu.objects[].path", KEY_TEXT},
	{"cpu.objects[].cpu_s", KEY_FIGURE},
	{"cpu.objects[].share", KEY_SHARE},
	{"cpu.objects[].scalar_s", KEY_FIGURE},
	{"cpu.objects[].vector_s", KEY_FIGURE},

	{"memory", KEY_SECTION},
	{"memory.peak_bytes", KEY_FIGURE},
	{"memory.task_peak_bytes", KEY_FIGURE},
	{"memory.node_peak_bytes", KEY_FIGURE},
	{"memory.peak_is_lower_bound", KEY_FLAG},
	{"memory.peak_is_upper_bound", KEY_FLAG},
	{"memory.charged_peak_bytes", KEY_FIGURE},
	{"memory.upper_bound_bytes", KEY_FIGURE},
	{"memory.coinciding_peak_bytes", KEY_FIGURE},
	{"memory.default_heap_limit_bytes", KEY_FIGURE},
	{"memory.oom_kills", KEY_FIGURE},
	{"memory.oom_limit_bytes", KEY_FIGURE},
	{"memory.mapped_file_bytes", KEY_FIGURE},
	{"memory.tmpfs_bytes", KEY_FIGURE},
	{"memory.working_set_bytes", KEY_FIGURE},
	{"memory.working_set_is_lower_bound", KEY_FLAG},
	{"memory.minor_faults", KEY_FIGURE},
	{"memory.major_faults", KEY_FIGURE},
	{"memory.numa", KEY_SECTION},
	{"memory.numa.local_share", KEY_SHARE},
	LEGACY_ROWS("memory.numa.nodes"),
	{"memory.numa.nodes[].node", KEY_FIGURE},
	{"memory.numa.nodes[].share", KEY_SHARE},

	{"mpi", KEY_SECTION},
	{"mpi.ranks", KEY_FIGURE},
	{"mpi.world_size", KEY_FIGURE},
	{"mpi.time_share", KEY_SHARE},
	{"mpi.setup_s", KEY_FIGURE},
	{"mpi.load_balance", KEY_SHARE},
	{"mpi.communication_efficiency", KEY_SHARE},
	{"mpi.parallel_efficiency", KEY_SHARE},
	LEGACY_ROWS("mpi.per_rank"),
	{"mpi.per_rank[].rank", KEY_FIGURE},
	{"mpi.per_rank[].node", KEY_TEXT},
	{"mpi.per_rank[].wall_s", KEY_FIGURE},
	{"mpi.per_rank[].mpi_s", KEY_FIGURE},
	{"mpi.per_rank[].cpu_s", KEY_FIGURE},
	BUDGET_KEYS("mpi.per_rank[]."),

	{"network", KEY_SECTION},
	{"network.sent_bytes", KEY_FIGURE},
	{"network.received_bytes", KEY_FIGURE},
	TRANSPORT_KEYS("network.tcp"),
	TRANSPORT_KEYS("network.udp"),
	TRANSPORT_KEYS("network.unix"),
	{"network.other", KEY_SECTION},
	{"network.other.sent_bytes", KEY_FIGURE},
	{"network.other.received_bytes", KEY_FIGURE},
	TRANSPORT_KEYS("network.cross_memory"),

	{"links", KEY_SECTION},
	{"links.count", KEY_FIGURE},
	{"links.unplaced_bytes", KEY_FIGURE},
	{"links.between_nodes_bytes", KEY_FIGURE},
	LEGACY_ROWS("links.nodes"),
	{"links.nodes[].from", KEY_TEXT},
	{"links.nodes[].to", KEY_TEXT},
	{"links.nodes[].bytes", KEY_FIGURE},
	LEGACY_ROWS("links.top"),
	PARTY_KEYS("links.top[].from"),
	PARTY_KEYS("links.top[].to"),
	{"links.top[].transport", KEY_TEXT},
	{"links.top[].bytes", KEY_FIGURE},

	{"rdma", KEY_SECTION},
	{"rdma.scope", KEY_TEXT},
	LEGACY_ROWS("rdma.ports"),
	{"rdma.ports[].port", KEY_TEXT},
	{"rdma.ports[].sent_bytes", KEY_FIGURE},
	{"rdma.ports[].received_bytes", KEY_FIGURE},
	{"rdma.ports[].sent_packets", KEY_FIGURE},
	{"rdma.ports[].received_packets", KEY_FIGURE},

	{"io", KEY_SECTION},
	CALL_KEYS("io."),
	{"io.syncs", KEY_FIGURE},
	{"io.sequential_share", KEY_SHARE},
	SIZE_KEYS("io.read_sizes"),
	SIZE_KEYS("io.write_sizes"),
	{"io.mapped_faults", KEY_FIGURE},
	{"io.unplaced_faults", KEY_FIGURE},
	{"block_io", KEY_SECTION},
	{"block_io.read_bytes", KEY_FIGURE},
	{"block_io.write_bytes", KEY_FIGURE},

	{"files", KEY_SECTION},
	{"files.count", KEY_FIGURE},
	{"files.path_count", KEY_FIGURE},
	{"files.shared_count", KEY_FIGURE},
	LEGACY_ROWS("files.file_systems"),
	{"files.file_systems[].path", KEY_TEXT},
	{"files.file_systems[].fs_type", KEY_TEXT},
	{"files.file_systems[].is_shared", KEY_FLAG},
	LOAD_KEYS("files.file_systems[]."),
	LEGACY_ROWS("files.file_systems[].busy"),
	{"files.file_systems[].busy[].start_s", KEY_FIGURE},
	{"files.file_systems[].busy[].end_s", KEY_FIGURE},
	LOAD_KEYS("files.file_systems[].busy[]."),
	{"files.folded", KEY_SECTION},
	{"files.folded.lookups", KEY_FIGURE},
	{"files.folded.directories", KEY_FIGURE},
	{"files.folded.calls", KEY_FIGURE},
	PLACE_KEYS("files.mounts"),
	{"files.mounts[].path_count", KEY_FIGURE},
	PLACE_KEYS("files.top"),
	{"files.top[].mount", KEY_TEXT},
	{"files.passed_count", KEY_FIGURE},
	{"files.edge_count", KEY_FIGURE},
	LEGACY_ROWS("files.pipeline"),
	{"files.pipeline[].writer", KEY_TEXT},
	{"files.pipeline[].reader", KEY_TEXT},
	{"files.pipeline[].files", KEY_FIGURE},
	{"files.pipeline[].write_bytes", KEY_FIGURE},
	{"files.pipeline[].read_bytes", KEY_FIGURE},
	LEGACY_TEXTS("files.pipeline[].paths"),

	{"counters", KEY_SECTION},
	{"counters.cycles", KEY_FIGURE},
	{"counters.instructions", KEY_FIGURE},
	{"counters.cache_references", KEY_FIGURE},
	{"counters.cache_misses", KEY_FIGURE},
	{"counters.branch_misses", KEY_FIGURE},
	{"counters.counted_share", KEY_SHARE},

	{"energy", KEY_SECTION},
	{"energy.node_package_j", KEY_FIGURE},
	{"energy.node_dram_j", KEY_FIGURE},
	{"energy.job_estimate_j", KEY_FIGURE},

	{"gpu", KEY_SECTION},
	LEGACY_ROWS("gpu.devices"),
	{"gpu.devices[].name", KEY_TEXT},
	{"gpu.devices[].held_s", KEY_FIGURE},
	{"gpu.devices[].busy_share", KEY_SHARE},
	{"gpu.devices[].job_busy_share", KEY_SHARE},
	{"gpu.devices[].peak_memory_bytes", KEY_FIGURE},
	{"gpu.devices[].energy_j", KEY_FIGURE},
	{"gpu.devices[].shared", KEY_FLAG},

	{"runtime", KEY_SECTION},
	{"runtime.startup_s", KEY_FIGURE},
	{"runtime.cpu_s", KEY_FIGURE},
	{"runtime.peak_bytes", KEY_FIGURE},
	LEGACY_ROWS("runtime.programs"),
	{"runtime.programs[].name", KEY_TEXT},
	{"runtime.programs[].cpu_s", KEY_FIGURE},

	{"machine", KEY_SECTION},
	{"machine.architecture", KEY_TEXT},
	{"machine.kernel", KEY_TEXT},
	{"machine.cpu_model", KEY_TEXT},
	{"machine.vector_bits", KEY_FIGURE},
	{"machine.cpus", KEY_FIGURE},
	{"machine.cores", KEY_FIGURE},
	{"machine.numa_nodes", KEY_FIGURE},
	{"machine.memory_bytes", KEY_FIGURE},
	LEGACY_ROWS("machine.caches"),
	{"machine.caches[].level", KEY_FIGURE},
	{"machine.caches[].bytes", KEY_FIGURE},
	{"allocation", KEY_SECTION},
	{"allocation.cpus", KEY_FIGURE},
	{"allocation.cores", KEY_FIGURE},
	{"allocation.cpus_per_thread", KEY_FIGURE},
	{"allocation.quota_cores", KEY_FIGURE},

	LEGACY_ROWS("findings"),
	{"findings[].id", KEY_TEXT},
	LEGACY_TEXTS("findings[].paths"),
	{"findings[].place", KEY_TEXT},
	{"findings[].cost_s", KEY_FIGURE},
	{"findings[].summary", KEY_TEXT},
	{"findings[].advice", KEY_TEXT},
	{"findings[].evidence", KEY_SECTION},
	{"findings[].evidence.files", KEY_FIGURE},
	{"findings[].evidence.processes", KEY_FIGURE},
	{"findings[].evidence.calls", KEY_FIGURE},
	{"findings[].evidence.bytes", KEY_FIGURE},
	{"findings[].evidence.thread_s", KEY_FIGURE},
	{"findings[].evidence.busiest_share", KEY_SHARE},
	{"findings[].evidence.peers", KEY_FIGURE},
	{"findings[].evidence.ranges_overlap", KEY_FLAG},

	LEGACY_ROWS("phases"),
	{"phases[].name", KEY_TEXT},
	{"phases[].start_s", KEY_FIGURE},
	{"phases[].end_s", KEY_FIGURE},
	{"phases[].cores_busy", KEY_FIGURE},
	{"phases[].cores_working", KEY_FIGURE},
	{"phases[].working_set_bytes", KEY_FIGURE},
	BUDGET_KEYS("phases[]."),

	LEGACY_ROWS("timeline"),
	{"timeline[].start_s", KEY_FIGURE},
	{"timeline[].end_s", KEY_FIGURE},
	{"timeline[].cores_busy", KEY_FIGURE},
	{"timeline[].cores_working", KEY_FIGURE},
	{"timeline[].memory_bytes", KEY_FIGURE},
	{"timeline[].read_bytes", KEY_FIGURE},
	{"timeline[].write_bytes", KEY_FIGURE},
	{"timeline[].sent_bytes", KEY_FIGURE},
	{"timeline[].received_bytes", KEY_FIGURE},
	BUDGET_KEYS("timeline[]."),

	{"recorder", KEY_SECTION},
	{"recorder.peak_bytes", KEY_FIGURE},
	{"recorder.budget_bytes", KEY_FIGURE},
	{"recorder.optional_cpu_s", KEY_FIGURE},
	{"recorder.skipped", KEY_SECTION},
	{"recorder.skipped.samples", KEY_FIGURE},
	{"recorder.skipped.waits", KEY_FIGURE},
	{"recorder.skipped.mappings", KEY_FIGURE},
	{"recorder.skipped.binaries", KEY_FIGURE},
	{"recorder.skipped.smaps", KEY_FIGURE},
	{"recorder.skipped.numa_maps", KEY_FIGURE},
	{"dropped", KEY_SECTION},
	{"dropped.samples", KEY_FIGURE},
	{"dropped.events", KEY_FIGURE},
	{"dropped.threads", KEY_FIGURE},
	{"dropped.calls", KEY_FIGURE},
	{"dropped.file_records", KEY_FIGURE},
	{"dropped.trace_events", KEY_FIGURE},
	{"unavailable", KEY_REASONS},
};

const struct legacy_table legacy_schema = {keys, COUNT_OF(keys)};

const struct legacy_key *legacy_find(const struct legacy_table *schema, const char *path)
{
	for (size_t i = 0; i < schema->count; i++)
		if (*schema->keys[i].path == *path && !strcmp(schema->keys[i].path, path))
			return &schema->keys[i];
	return NULL;
}
