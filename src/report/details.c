#include "report/details.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"

#define LABEL_COLUMNS 10
#define ROOM (PAGE_COLUMNS - LABEL_COLUMNS)
#define LONGEST_NAME 28
/* The kernel counts memory in batches, so only a cgroup charge well above the peak is shown. */
#define NOTABLE_CHARGE 1.1
#define SMALLEST_CHARGE (32 << 20)
#define SMALLEST_PEAK (1 << 20)
#define MOST_OF_THE_RUN 0.9
#define NOTABLE_QUEUEING 0.02
#define NOTABLE_BYTES (8 << 20)
#define NOTABLE_SHARE 0.05
/* If the top file has less than this share of its mount's time, the mount is named instead. */
#define LEADING_SHARE 0.25
#define LONGEST_PROGRAM 16
#define LONGEST_TYPE 12
#define MOST_STEPS 4
#define SMALLEST_STEP 0.01
#define SEE_FILES "see `whorl files`"

/* One line of the details: clauses with commas between them. */
struct clauses {
	char text[ROOM * 4];
};

/* A clause is left out whole if its condition is false or it does not fit. */
__attribute__((format(printf, 3, 4))) static void add_if(struct clauses *line, bool condition,
							 const char *format, ...)
{
	size_t used = strlen(line->text);
	char clause[sizeof(line->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clause, sizeof(clause), format, arguments);
	va_end(arguments);
	if (condition && (!used || used + 2 + strlen(clause) <= ROOM))
		strcpy(stpcpy(line->text + used, used ? ", " : ""), clause); /* NOLINT: it fits */
}

static void cpu_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_cpu *cpu = &fingerprint->cpu;
	double cpus = fingerprint->allocation.cpus, busy = cpu->cores_busy;
	double ipc = fingerprint->counters.instructions / fingerprint->counters.cycles;

	add_if(line, busy + cpus >= 0, "%.1f of %s busy", busy, COUNT_TEXT(cpus));
	add_if(line, busy >= 0 && isnan(cpus), "%.1f busy", busy);
	add_if(line, fingerprint->allocation.quota_cores < cpus, "cgroup quota %.3g",
	       fingerprint->allocation.quota_cores);
	add_if(line, isnan(cpu->user_s) && cpu->total_s >= 0, "%s of CPU time",
	       SECONDS_TEXT(cpu->total_s));
	add_if(line, cpu->user_s >= 0, "%s user", SECONDS_TEXT(cpu->user_s));
	add_if(line, cpu->system_s >= 0, "%s system", SECONDS_TEXT(cpu->system_s));
	add_if(line, cpu->recorder_queued_s >= NOTABLE_QUEUEING * fmax(fingerprint->budget_s, 1),
	       "%s waiting for whorl", SECONDS_TEXT(cpu->recorder_queued_s));
	add_if(line, ipc > 0, "IPC %.2f", ipc);
}

static void simd_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double scalar = fingerprint->cpu.scalar_share, vector = fingerprint->cpu.vector_share;
	const double *shares = fingerprint->cpu.vector_share_by_bits;
	int commonest = 0;

	if (!(scalar + vector >= 0.05 &&
	      fingerprint->budget[PART_COMPUTE] + fingerprint->budget[PART_MEMORY] >= 0.1))
		return;
	for (int width = 0; width < VECTOR_WIDTH_COUNT; width++)
		if (shares[width] > fmax(shares[commonest], 0))
			commonest = width;
	if (vector >= 0.05 && shares[commonest] > 0)
		add_if(line, true, "%s vector (mostly %s%s)", SHARE_TEXT(vector),
		       vector_width_names[commonest], commonest == VECTOR_SCALABLE ? "" : "-bit");
	else
		add_if(line, true, "%s vector", SHARE_TEXT(vector));
	add_if(line, true, "%s scalar floating point", SHARE_TEXT(scalar));
	add_if(line, true, "%s other", SHARE_TEXT(fmax(1 - scalar - vector, 0)));
}

static void code_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	array_each (object, &fingerprint->cpu.objects) {
		const char *path = object->path ?: "";
		AUTO_FREE char *name = text_printable(basename(path), 0);
		char *suffix = strstr(name, ".so");

		if (suffix && suffix > name)
			*suffix = '\0';

		AUTO_FREE char *brief = text_printable(name, LONGEST_NAME);

		add_if(line, object - fingerprint->cpu.objects.items < 4 && object->share >= 0.02,
		       "%s %s", brief, SHARE_TEXT(object->share));
	}
}

/* SIGPIPE and SIGTERM are left out: scripts and pipelines routinely end helpers with them. */
static void killed_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	array_each (row, &fingerprint->killed) {
		AUTO_FREE char *name = text_printable(row->program ?: "", LONGEST_NAME);
		bool is_routine =
			row->exit_code == 128 + SIGPIPE || row->exit_code == 128 + SIGTERM;
		const char *cause = row->is_oom_kill.is_true ? "out of memory" : row->signal;

		add_if(line, row - fingerprint->killed.items < 3 && !is_routine, "%s at %s (%s)",
		       name, SECONDS_TEXT(row->end_s), cause ?: "a signal");
	}
}

static void memory_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_memory *memory = &fingerprint->memory;
	double local = memory->numa.local_share, peak = memory->peak_bytes;
	double charged = memory->charged_peak_bytes, most = memory->upper_bound_bytes;
	bool is_lower_bound = memory->peak_is_lower_bound.is_true;
	const char *on_node = fingerprint->nodes.count > 1 ? " per node" : "";

	add_if(line, peak >= 0 && !is_lower_bound, "peak %s%s",
	       memory->peak_is_upper_bound.is_true ? "at most " : "",
	       peak < SMALLEST_PEAK ? "under 1 MiB" : BYTES_TEXT(peak));
	add_if(line, peak >= 0 && is_lower_bound, "peak at least %s", BYTES_TEXT(peak));
	add_if(line, most >= 0, "at most %s%s", BYTES_TEXT(most), on_node);
	add_if(line, isnan(peak) && memory->task_peak_bytes >= 0, "peak %s in the largest task",
	       BYTES_TEXT(memory->task_peak_bytes));
	add_if(line, memory->tmpfs_bytes >= SMALLEST_PEAK, "%s on tmpfs",
	       BYTES_TEXT(memory->tmpfs_bytes));
	add_if(line,
	       !is_lower_bound &&
		       charged > NOTABLE_CHARGE * memory->node_peak_bytes + SMALLEST_CHARGE,
	       "%s%s charged to the cgroup", BYTES_TEXT(charged), on_node);
	add_if(line,
	       memory->working_set_bytes > 0 &&
		       !(fingerprint->budget[PART_COMPUTE] + fingerprint->budget[PART_MEMORY] <
			 0.1),
	       "working set %s %s%s", memory->working_set_is_lower_bound.is_true ? "over" : "about",
	       BYTES_TEXT(memory->working_set_bytes),
	       fingerprint->mpi.ranks > 1 ? " per rank" : "");
	add_if(line, local >= 0, "%s NUMA-local", SHARE_TEXT(local));
}

static void mpi_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_mpi *mpi = &fingerprint->mpi;
	double ranks = mpi->ranks, world = mpi->world_size;
	const struct fingerprint_rank_list *per_rank = &mpi->per_rank;

	if (world > ranks && ranks == 1 && per_rank->count)
		add_if(line, true, "only rank %.0f of %s", per_rank->items->rank,
		       COUNT_TEXT(world));
	else if (world > ranks)
		add_if(line, true, "%s of %s ranks recorded", COUNT_TEXT(ranks), COUNT_TEXT(world));
	else
		add_if(line, ranks > 0, "%s rank%s", COUNT_TEXT(ranks), PLURAL(ranks));
	add_if(line, mpi->time_share >= 0, "%s in MPI", SHARE_TEXT(mpi->time_share));
	/* These would describe the waiting that a shortage of CPUs or a hang causes. */
	if (fingerprint->findings.count &&
	    text_is_in(fingerprint->findings.items->id,
		       NAME_LIST("oversubscription", "throttling", "hang")))
		return;
	add_if(line, ranks > 1 && mpi->load_balance >= 0, "load balance %s",
	       SHARE_TEXT(mpi->load_balance));
	add_if(line, ranks > 1 && mpi->parallel_efficiency >= 0, "parallel efficiency %s",
	       SHARE_TEXT(mpi->parallel_efficiency));
}

static void nodes_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_node_list *nodes = &fingerprint->per_node;
	double skew_s = 0;

	if (nodes->count < 2)
		return;
	array_each (node, nodes)
		skew_s = fmax(skew_s, node->clock_ahead_s + node->clock_behind_s);
	add_if(line, true, "%s", COUNT_TEXT(nodes->count));
	add_if(line, fingerprint->links.between_nodes_bytes > 0, "%s sent between them",
	       BYTES_TEXT(fingerprint->links.between_nodes_bytes));
	add_if(line, fingerprint->memory.node_peak_bytes > 0, "max memory %s",
	       BYTES_TEXT(fingerprint->memory.node_peak_bytes));
	add_if(line, skew_s > 0, "clock skew %s", SECONDS_TEXT(skew_s));
}

static void gpu_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_gpu_device_list *devices = &fingerprint->gpu.devices;
	double busy_s = 0, held_s = 0, memory = 0, energy = 0, count = devices->count;

	array_each (device, devices) {
		bool is_shared = device->shared.is_true;

		held_s += device->held_s;
		busy_s +=
			(is_shared ? device->job_busy_share : device->busy_share) * device->held_s;
		memory += device->peak_memory_bytes;
		energy += is_shared ? NAN : device->energy_j;
	}
	if (!count)
		return;

	bool is_partly_held = held_s / count < MOST_OF_THE_RUN * fingerprint->wall_s;

	add_if(line, !is_partly_held, "%s device%s", COUNT_TEXT(count), PLURAL(count));
	add_if(line, is_partly_held, "%s device%s for %s", COUNT_TEXT(count), PLURAL(count),
	       SECONDS_TEXT(held_s / count));
	add_if(line, busy_s / held_s >= 0, "%s busy", SHARE_TEXT(busy_s / held_s));
	add_if(line, memory >= 0, "peak memory %s", BYTES_TEXT(memory));
	add_if(line, energy >= 0, "%.3g Wh", energy / 3600);
}

static void io_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double peers = fingerprint->network.cross_memory.sent_bytes +
		       fingerprint->network.cross_memory.received_bytes;
	double read = fingerprint->io.read_bytes, written = fingerprint->io.write_bytes;
	double from_disk = fingerprint->block_io.read_bytes,
	       to_disk = fingerprint->block_io.write_bytes;

	add_if(line, read >= 0, "%s read", BYTES_TEXT(read));
	add_if(line, written >= 0, "%s written", BYTES_TEXT(written));
	/* I/O through mmap, and any that the probes missed, shows only at the block layer. */
	add_if(line, from_disk > 2 * fmax(read, NOTABLE_BYTES), "%s from disk",
	       BYTES_TEXT(from_disk));
	add_if(line, to_disk > 2 * fmax(written, NOTABLE_BYTES), "%s to disk", BYTES_TEXT(to_disk));
	add_if(line, peers > 0, "%s between processes", BYTES_TEXT(peers));
	add_if(line, fingerprint->network.sent_bytes > 0, "%s sent",
	       BYTES_TEXT(fingerprint->network.sent_bytes));
	add_if(line, fingerprint->network.received_bytes > 0, "%s received",
	       BYTES_TEXT(fingerprint->network.received_bytes));
}

static bool files_are_costly(const struct fingerprint *fingerprint)
{
	return fingerprint->budget[PART_IO] >= NOTABLE_SHARE && fingerprint->files.top.count &&
	       fingerprint->files.top.items->time_s > 0;
}

static void costly_files_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	if (!files_are_costly(fingerprint))
		return;

	const struct fingerprint_file *file = fingerprint->files.top.items;
	const struct fingerprint_mount *mount = fingerprint->files.mounts.items;
	bool is_spread =
		fingerprint->files.mounts.count && file->time_s < LEADING_SHARE * mount->time_s;
	double time_s = is_spread ? mount->time_s : file->time_s;
	double paths = is_spread ? mount->path_count : NAN;
	AUTO_FREE char *type =
		text_printable((is_spread ? mount->fs_type : file->fs_type) ?: "", LONGEST_TYPE);
	char before[ROOM], after[ROOM];

	snprintf(before, sizeof(before), paths > 0 ? "%s%s on %s paths in " : "%s%s on ",
		 SECONDS_TEXT(time_s),
		 time_s > fingerprint->wall_s && fingerprint->wall_s > 0 ? " of thread time" : "",
		 COUNT_TEXT(paths));
	snprintf(after, sizeof(after), *type ? " (%s), " SEE_FILES : "%s, " SEE_FILES, type);

	AUTO_FREE char *path = text_abridged(
		(is_spread ? mount->path : file->path) ?: "an unknown mount",
		fmax((double)ROOM - text_columns(before) - text_columns(after), LONGEST_TYPE));

	add_if(line, true, "%s%s%s", before, path, after);
}

static void file_count_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double count = fingerprint->files.count;

	add_if(line, count > 0 && !files_are_costly(fingerprint), "%s used, " SEE_FILES,
	       COUNT_TEXT(count));
}

/* Consecutive edges are joined into a chain, as in a -> b -> c. */
static void pipeline_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	const struct fingerprint_pipeline_edge_list *edges = &fingerprint->files.pipeline;
	double files = fingerprint->files.passed_count;
	double count = fmax(fingerprint->files.edge_count, edges->count);
	AUTO_FREE char *chain = alloc_string(""), *last = NULL;
	size_t shown = 0;

	for (; shown < edges->count; shown++) {
		AUTO_FREE char *writer =
			text_abridged(edges->items[shown].writer ?: "?", LONGEST_PROGRAM);
		AUTO_FREE char *reader =
			text_abridged(edges->items[shown].reader ?: "?", LONGEST_PROGRAM);
		bool follows = last && !strcmp(last, writer);
		AUTO_FREE char *longer =
			alloc_printf("%s%s%s -> %s", chain, last && !follows ? ", " : "",
				     follows ? "" : writer, reader);

		if (last && strlen(longer) + (shown + 1 < count ? strlen(", 999 more") : 0) > ROOM)
			break;
		free(chain);
		free(last);
		chain = TAKE(longer);
		last = TAKE(reader);
	}
	if (!shown)
		return;
	add_if(line, true, "%s", chain);
	add_if(line, count > shown, "%s more", COUNT_TEXT(count - shown));
	add_if(line, files > 0, "through %s file%s", COUNT_TEXT(files), PLURAL(files));
	add_if(line, true, "see `whorl files --pipeline`");
}

static void folded_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double calls = fingerprint->files.folded.calls,
	       directories = fingerprint->files.folded.directories;

	if (!(directories > 0 && calls >= 0))
		return;
	add_if(line, true, "%s call%s counted under %s director%s, not by file", COUNT_TEXT(calls),
	       PLURAL(calls), COUNT_TEXT(directories), directories == 1 ? "y" : "ies");
	add_if(line, true, "totals are exact");
}

static void dropped_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double events = fingerprint->dropped.trace_events,
	       records = fingerprint->dropped.file_records;

	add_if(line, events > 0, "%s trace event%s", COUNT_TEXT(events), PLURAL(events));
	add_if(line, events > 0 && fingerprint->trace_events >= 0, "%s of the trace",
	       SHARE_TEXT(events / (events + fingerprint->trace_events)));
	add_if(line, records > 0, "%s file record%s", COUNT_TEXT(records), PLURAL(records));

	double stacks =
		fingerprint->recorder.skipped.samples + fingerprint->recorder.skipped.waits +
		fingerprint->recorder.skipped.mappings + fingerprint->recorder.skipped.binaries;

	add_if(line, stacks > 0, "%s stack%s skipped to limit overhead", COUNT_TEXT(stacks),
	       PLURAL(stacks));
}

static void rdma_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double sent = 0, received = 0, packets_sent = 0, packets_received = 0;

	array_each (port, &fingerprint->rdma.ports) {
		sent += port->sent_bytes;
		received += port->received_bytes;
		packets_sent += port->sent_packets;
		packets_received += port->received_packets;
	}

	add_if(line, sent + received > 0, "%s sent and %s received by the whole node",
	       BYTES_TEXT(sent), BYTES_TEXT(received));
	add_if(line, isnan(sent + received) && packets_sent + packets_received > 0,
	       "%s packets sent and %s received by the whole node", COUNT_TEXT(packets_sent),
	       COUNT_TEXT(packets_received));
}

static void energy_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	double node = fingerprint->energy.node_package_j + fmax(fingerprint->energy.node_dram_j, 0);

	add_if(line, fingerprint->energy.job_estimate_j + node >= 0,
	       "an estimated %.3g Wh, of the node's %.3g Wh",
	       fingerprint->energy.job_estimate_j / 3600, node / 3600);
}

struct named_total {
	const char *name;
	size_t count;
	double time_s;
};

static int compare_times(const void *first, const void *second)
{
	const struct named_total *a = first, *b = second;

	return ORDER(b->time_s, a->time_s) ?: strcmp(a->name, b->name);
}

/* Phases with the same name are added up, in the order in which they first occurred. */
static void phases_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	ARRAY(struct named_total) totals = {0};
	double end_s = 0;

	array_each (phase, &fingerprint->phases) {
		const char *name = phase->name ?: "";
		size_t i = 0;

		while (i < totals.count && strcmp(totals.items[i].name, name) != 0)
			i++;
		if (i == totals.count)
			array_push(&totals, {.name = name});
		totals.items[i].count++;
		totals.items[i].time_s += either(phase->end_s - phase->start_s, 0);
		end_s = phase->end_s;
	}
	array_each (total, &totals) {
		bool is_whole_run = !(total->time_s < end_s * 0.99);

		add_if(line, total->time_s >= fingerprint->wall_s * 0.01 && !is_whole_run,
		       total->count > 1 ? "%s %s (%sx)" : "%s %s", total->name,
		       SECONDS_TEXT(total->time_s), COUNT_TEXT(total->count));
	}
	array_free(&totals);
}

/* A driver's wall time is that of the steps that it waited for. */
static double step_s(const struct fingerprint_step *step)
{
	return either(step->is_driver.is_true ? step->cpu_s : step->wall_s, 0);
}

/* Steps of the same program are added up, the longest first. */
static void steps_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	AUTO_TEXT_INDEX struct text_index programs = {0};
	ARRAY(struct named_total) totals = {0};
	size_t notable = 0;

	array_each (step, &fingerprint->commands) {
		size_t i = text_index_add(&programs, step->program ?: "?");

		while (i >= totals.count)
			array_push(&totals, {.name = step->program ?: "?"});
		totals.items[i].count += fmin(either(step->runs, 1), INT_MAX);
		totals.items[i].time_s += step_s(step);
		notable += step_s(step) >= SMALLEST_STEP * fingerprint->wall_s || step->runs > 1;
	}
	array_sort(&totals, compare_times);
	array_each (total, &totals) {
		AUTO_FREE char *name = text_abridged(total->name, LONGEST_PROGRAM);

		add_if(line,
		       notable > 1 && total - totals.items < MOST_STEPS &&
			       total->time_s >= SMALLEST_STEP * fingerprint->wall_s,
		       total->count > 1 ? "%s %s (%sx)" : "%s %s", name,
		       SECONDS_TEXT(total->time_s), COUNT_TEXT(total->count));
	}
	add_if(line, *line->text, "see `whorl report --steps`");
	array_free(&totals);
}

static void runtime_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	if (!fingerprint->runtime.programs.count)
		return;
	add_if(line, fingerprint->runtime.startup_s > 0, "start-up %s",
	       SECONDS_TEXT(fingerprint->runtime.startup_s));
	add_if(line, fingerprint->runtime.cpu_s >= 0, "%s of its own CPU time, not counted above",
	       SECONDS_TEXT(fingerprint->runtime.cpu_s));
}

static void missing_line(const struct fingerprint *fingerprint, struct clauses *line)
{
	add_if(line, fingerprint->mpi.ranks > 0 && isnan(fingerprint->mpi.time_share), "MPI time");
	add_if(line, !fingerprint->functions.items, "functions");
	add_if(line, isnan(fingerprint->io.read_bytes), "file bytes");
	add_if(line, isnan(fingerprint->network.sent_bytes), "socket bytes");
	add_if(line, isnan(fingerprint->counters.cycles), "hardware counters");
	add_if(line, isnan(fingerprint->energy.node_package_j), "energy");
	add_if(line, fingerprint->dropped.samples > 0, "%s dropped samples",
	       COUNT_TEXT(fingerprint->dropped.samples));
	add_if(line, *line->text, "reasons in --format json");
}

static const struct {
	const char *label;
	void (*write)(const struct fingerprint *fingerprint, struct clauses *line);
	int priority; /* when lines must be left out, the highest numbers go first */
} details[] = {
	{"CPUs", cpu_line, 1},	       {"Memory", memory_line, 2},
	{"Killed", killed_line, 1},    {"MPI", mpi_line, 1},
	{"Nodes", nodes_line, 1},      {"GPU", gpu_line, 1},
	{"I/O", io_line, 3},	       {"Files", costly_files_line, 1},
	{"Files", file_count_line, 6}, {"Pipeline", pipeline_line, 0},
	{"Folded", folded_line, 0},    {"RDMA", rdma_line, 4},
	{"Code", code_line, 4},	       {"SIMD", simd_line, 5},
	{"Energy", energy_line, 4},    {"Steps", steps_line, 3},
	{"Phases", phases_line, 3},    {"Runtime", runtime_line, 5},
	{"Dropped", dropped_line, 0},  {"Missing", missing_line, 7},
};

void details_add(struct page *page, const struct fingerprint *fingerprint, size_t room)
{
	struct clauses lines[COUNT_OF(details)] = {0};

	for (int priority = 0; priority <= details[COUNT_OF(details) - 1].priority; priority++) {
		for (size_t i = 0; i < COUNT_OF(details) && room; i++) {
			if (details[i].priority != priority)
				continue;
			details[i].write(fingerprint, &lines[i]);
			room -= *lines[i].text != '\0';
		}
	}
	for (size_t i = 0; i < COUNT_OF(details); i++)
		if (*lines[i].text)
			page_line(page, STYLE_PLAIN, "%-*s%s", LABEL_COLUMNS, details[i].label,
				  lines[i].text);
}
