#include "report/details.h"

#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/file_lines.h"

#define LONGEST_NAME 28
/* The kernel updates a process's size in steps that are a good part of this. */
#define NOTABLE_CHARGE 1.1
#define SMALLEST_CHARGE (32 << 20)
#define SMALLEST_PEAK (1 << 20)
#define MOST_OF_THE_RUN 0.9
#define NOTABLE_QUEUEING 0.02
#define NOTABLE_BYTES (8 << 20)

static void cpu_line(const json_t *fingerprint, struct clauses *line)
{
	double cpus = NUMBER("allocation.cpus"), busy = NUMBER("cpu.cores_busy");

	say(line, busy + cpus >= 0, "%.1f of %.0f busy", busy, cpus);
	say(line, busy >= 0 && isnan(cpus), "%.1f busy", busy);
	say(line, NUMBER("allocation.quota_cores") < cpus, "quota %.3g",
	    NUMBER("allocation.quota_cores"));
	say(line, isnan(NUMBER("cpu.user_s")) && NUMBER("cpu.total_s") >= 0, "%s of CPU time",
	    SECONDS_TEXT(NUMBER("cpu.total_s")));
	say(line, NUMBER("cpu.user_s") >= 0, "%s user", SECONDS_TEXT(NUMBER("cpu.user_s")));
	say(line, NUMBER("cpu.system_s") >= 0, "%s system", SECONDS_TEXT(NUMBER("cpu.system_s")));
	say(line, NUMBER("cpu.recorder_queued_s") >= NOTABLE_QUEUEING * fmax(NUMBER("budget_s"), 1),
	    "%s queued behind whorl", SECONDS_TEXT(NUMBER("cpu.recorder_queued_s")));
	say(line, NUMBER("counters.instructions") / NUMBER("counters.cycles") > 0,
	    "%.2f instructions a cycle",
	    NUMBER("counters.instructions") / NUMBER("counters.cycles"));
}

static void arithmetic_line(const json_t *fingerprint, struct clauses *line)
{
	double scalar = NUMBER("cpu.scalar_share"), vector = NUMBER("cpu.vector_share"), most = 0;
	const char *bits, *widest = "";
	json_t *share;

	if (!(scalar + vector >= 0.05 && NUMBER("budget.compute") + NUMBER("budget.memory") >= 0.1))
		return;
	json_object_foreach (json_at(fingerprint, "cpu.vector_share_by_bits"), bits, share) {
		if (json_number_value(share) > most) {
			most = json_number_value(share);
			widest = bits;
		}
	}
	if (vector >= 0.05 && *widest)
		say(line, true, "%s vector (mostly %s%s)", SHARE_TEXT(vector), widest,
		    strcmp(widest, "scalable") != 0 ? "-bit" : "");
	else
		say(line, true, "%s vector", SHARE_TEXT(vector));
	say(line, true, "%s scalar floating point", SHARE_TEXT(scalar));
	say(line, true, "%s other", SHARE_TEXT(fmax(1 - scalar - vector, 0)));
}

static void code_line(const json_t *fingerprint, struct clauses *line)
{
	json_t *object;
	size_t index;

	json_array_foreach (json_at(fingerprint, "cpu.objects"), index, object) {
		const char *path = json_text_at(object, "path") ?: "";
		AUTO_FREE char *name = text_printable(basename(path), 0);
		char *suffix = strstr(name, ".so");

		if (suffix && suffix > name)
			*suffix = '\0';

		AUTO_FREE char *brief = text_printable(name, LONGEST_NAME);

		say(line, index < 4 && json_number_at(object, "share") >= 0.02, "%s %s", brief,
		    SHARE_TEXT(json_number_at(object, "share")));
	}
}

/* Scripts and pipelines end their helpers with those two signals all the time. */
static void killed_line(const json_t *fingerprint, struct clauses *line)
{
	json_t *row;
	size_t index;

	json_array_foreach (json_at(fingerprint, "killed"), index, row) {
		AUTO_FREE char *name =
			text_printable(json_text_at(row, "program") ?: "", LONGEST_NAME);
		double exit_code = json_number_at(row, "exit_code");

		say(line, index < 3 && exit_code != 128 + SIGPIPE && exit_code != 128 + SIGTERM,
		    "%s at %s (%s)", name, SECONDS_TEXT(json_number_at(row, "end_s")),
		    json_is_true(json_at(row, "is_oom_kill")) ? "out of memory"
								      : json_text_at(row, "signal") ?: "a signal");
	}
}

static void memory_line(const json_t *fingerprint, struct clauses *line)
{
	double local = NUMBER("memory.numa.local_share"), peak = NUMBER("memory.peak_bytes");
	double charged = NUMBER("memory.charged_peak_bytes"),
	       most = NUMBER("memory.upper_bound_bytes");
	bool is_bound = json_is_true(json_at(fingerprint, "memory.peak_is_lower_bound"));
	const char *on_node = json_array_size(json_at(fingerprint, "nodes")) > 1 ? " a node" : "";

	say(line, peak >= 0 && !is_bound, "%s%s at the peak",
	    json_is_true(json_at(fingerprint, "memory.peak_is_upper_bound")) ? "at most " : "",
	    peak < SMALLEST_PEAK ? "under 1 MiB" : BYTES_TEXT(peak));
	say(line, peak >= 0 && is_bound, "at least %s at the peak", BYTES_TEXT(peak));
	say(line, most >= 0, "at most %s%s", BYTES_TEXT(most), on_node);
	say(line, isnan(NUMBER("memory.peak_bytes")) && NUMBER("memory.task_peak_bytes") >= 0,
	    "%s at one task's peak", BYTES_TEXT(NUMBER("memory.task_peak_bytes")));
	say(line, NUMBER("memory.tmpfs_bytes") >= SMALLEST_PEAK, "%s on tmpfs",
	    BYTES_TEXT(NUMBER("memory.tmpfs_bytes")));
	say(line,
	    !is_bound &&
		    charged > NOTABLE_CHARGE * NUMBER("memory.node_peak_bytes") + SMALLEST_CHARGE,
	    "%s%s against its limit", BYTES_TEXT(charged), on_node);
	say(line,
	    NUMBER("memory.working_set_bytes") > 0 &&
		    !(NUMBER("budget.compute") + NUMBER("budget.memory") < 0.1),
	    "working set %s %s%s",
	    json_is_true(json_at(fingerprint, "memory.working_set_is_lower_bound")) ? "over"
										    : "about",
	    BYTES_TEXT(NUMBER("memory.working_set_bytes")),
	    NUMBER("mpi.ranks") > 1 ? " a rank" : "");
	say(line, local >= 0, "%s local", SHARE_TEXT(local));
}

static void mpi_line(const json_t *fingerprint, struct clauses *line)
{
	double ranks = NUMBER("mpi.ranks"), world = NUMBER("mpi.world_size");
	const json_t *first = json_array_get(json_at(fingerprint, "mpi.per_rank"), 0);

	if (world > ranks && ranks == 1 && first)
		say(line, true, "only rank %.0f of %.0f", json_number_at(first, "rank"), world);
	else if (world > ranks)
		say(line, true, "%.0f of %.0f ranks recorded", ranks, world);
	else
		say(line, ranks > 0, "%.0f rank%s", ranks, PLURAL(ranks));
	say(line, NUMBER("mpi.time_share") >= 0, "%s in MPI", SHARE_TEXT(NUMBER("mpi.time_share")));
	say(line, ranks > 1 && NUMBER("mpi.load_balance") >= 0, "load balance %s",
	    SHARE_TEXT(NUMBER("mpi.load_balance")));
	say(line, ranks > 1 && NUMBER("mpi.parallel_efficiency") >= 0, "parallel efficiency %s",
	    SHARE_TEXT(NUMBER("mpi.parallel_efficiency")));
}

static void nodes_line(const json_t *fingerprint, struct clauses *line)
{
	const json_t *nodes = json_at(fingerprint, "per_node");
	double skew_s = 0;
	json_t *node;
	size_t index;

	if (json_array_size(nodes) < 2)
		return;
	json_array_foreach (nodes, index, node)
		skew_s = fmax(skew_s, json_number_at(node, "clock_ahead_s") +
					      json_number_at(node, "clock_behind_s"));
	say(line, true, "%zu", json_array_size(nodes));
	say(line, NUMBER("links.between_nodes_bytes") > 0, "%s between them",
	    BYTES_TEXT(NUMBER("links.between_nodes_bytes")));
	say(line, NUMBER("memory.node_peak_bytes") > 0, "%s on the fullest",
	    BYTES_TEXT(NUMBER("memory.node_peak_bytes")));
	say(line, skew_s > 0, "clocks %s apart", SECONDS_TEXT(skew_s));
}

static void gpu_line(const json_t *fingerprint, struct clauses *line)
{
	const json_t *devices = json_at(fingerprint, "gpu.devices");
	double busy_s = 0, held_s = 0, memory = 0, energy = 0, count = json_array_size(devices);
	json_t *device;
	size_t index;

	json_array_foreach (devices, index, device) {
		bool is_shared = json_is_true(json_at(device, "shared"));

		held_s += json_number_at(device, "held_s");
		busy_s += json_number_at(device, is_shared ? "job_busy_share" : "busy_share") *
			  json_number_at(device, "held_s");
		memory += json_number_at(device, "peak_memory_bytes");
		energy += is_shared ? NAN : json_number_at(device, "energy_j");
	}
	if (!count)
		return;

	bool is_partly_held = held_s / count < MOST_OF_THE_RUN * NUMBER("wall_s");

	say(line, !is_partly_held, "%.0f device%s", count, PLURAL(count));
	say(line, is_partly_held, "%.0f device%s for %s", count, PLURAL(count),
	    SECONDS_TEXT(held_s / count));
	say(line, busy_s / held_s >= 0, "%s busy", SHARE_TEXT(busy_s / held_s));
	say(line, memory >= 0, "%s at the peak", BYTES_TEXT(memory));
	say(line, energy >= 0, "%.3g Wh", energy / 3600);
}

static void data_line(const json_t *fingerprint, struct clauses *line)
{
	double peers = NUMBER("network.cross_memory.sent_bytes") +
		       NUMBER("network.cross_memory.received_bytes");
	double read = NUMBER("io.read_bytes"), written = NUMBER("io.write_bytes");
	double from_disk = NUMBER("block_io.read_bytes"), to_disk = NUMBER("block_io.write_bytes");

	say(line, read >= 0, "%s read", BYTES_TEXT(read));
	say(line, written >= 0, "%s written", BYTES_TEXT(written));
	/* Mapped files, and whatever was not counted, show only there. */
	say(line, from_disk > 2 * fmax(read, NOTABLE_BYTES), "%s from disk", BYTES_TEXT(from_disk));
	say(line, to_disk > 2 * fmax(written, NOTABLE_BYTES), "%s to disk", BYTES_TEXT(to_disk));
	say(line, peers > 0, "%s between processes", BYTES_TEXT(peers));
	say(line, NUMBER("network.sent_bytes") > 0, "%s sent",
	    BYTES_TEXT(NUMBER("network.sent_bytes")));
	say(line, NUMBER("network.received_bytes") > 0, "%s received",
	    BYTES_TEXT(NUMBER("network.received_bytes")));
}

static double sum_of_ports(const json_t *fingerprint, const char *key)
{
	double sum = 0;
	json_t *port;
	size_t index;

	json_array_foreach (json_at(fingerprint, "rdma.ports"), index, port)
		sum += json_number_at(port, key);
	return sum;
}

static void rdma_line(const json_t *fingerprint, struct clauses *line)
{
	double sent = sum_of_ports(fingerprint, "sent_bytes");
	double received = sum_of_ports(fingerprint, "received_bytes");
	double packets_sent = sum_of_ports(fingerprint, "sent_packets");
	double packets_received = sum_of_ports(fingerprint, "received_packets");

	say(line, sent + received > 0, "%s sent and %s received by the whole node",
	    BYTES_TEXT(sent), BYTES_TEXT(received));
	say(line, isnan(sent + received) && packets_sent + packets_received > 0,
	    "%.0f packets sent and %.0f received by the whole node", packets_sent,
	    packets_received);
}

static void energy_line(const json_t *fingerprint, struct clauses *line)
{
	double node = NUMBER("energy.node_package_j") + fmax(NUMBER("energy.node_dram_j"), 0);

	say(line, NUMBER("energy.job_estimate_j") + node >= 0,
	    "an estimated %.3g Wh, of the node's %.3g Wh", NUMBER("energy.job_estimate_j") / 3600,
	    node / 3600);
}

/* Phases of one name are added up, in the order in which they first came. */
static void phases_line(const json_t *fingerprint, struct clauses *line)
{
	AUTO_JSON json_t *by_name = json_object();
	double end_s = 0;
	const char *name;
	json_t *phase, *lengths, *length;
	size_t index;

	json_array_foreach (json_at(fingerprint, "phases"), index, phase) {
		name = json_text_at(phase, "name") ?: "";
		end_s = json_number_at(phase, "end_s");
		if (!json_object_get(by_name, name))
			json_object_set_new(by_name, name, json_array());
		json_array_append_new(json_object_get(by_name, name),
				      json_figure(json_number_at(phase, "end_s") -
						  json_number_at(phase, "start_s")));
	}
	json_object_foreach (by_name, name, lengths) {
		AUTO_FREE char *count = json_array_size(lengths) > 1
						? alloc_printf(" (%zux)", json_array_size(lengths))
						: NULL;
		double total_s = 0;

		json_array_foreach (lengths, index, length)
			total_s += json_number_value(length);
		say(line, total_s >= NUMBER("wall_s") * 0.01 && total_s < end_s * 0.99, "%s %s%s",
		    name, SECONDS_TEXT(total_s), count ?: "");
	}
}

static void runtime_line(const json_t *fingerprint, struct clauses *line)
{
	if (!json_array_size(json_at(fingerprint, "runtime.programs")))
		return;
	say(line, NUMBER("runtime.startup_s") > 0, "%s to start",
	    SECONDS_TEXT(NUMBER("runtime.startup_s")));
	say(line, NUMBER("runtime.cpu_s") >= 0, "%s of CPU time of its own, not counted above",
	    SECONDS_TEXT(NUMBER("runtime.cpu_s")));
}

static void missing_line(const json_t *fingerprint, struct clauses *line)
{
	static const struct {
		const char *key, *name;
	} figures[] = {
		{"mpi.time_share", "MPI time"},		{"io.read_bytes", "file bytes"},
		{"network.sent_bytes", "socket bytes"}, {"counters.cycles", "hardware counters"},
		{"energy.node_package_j", "energy"},
	};

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		say(line, isnan(NUMBER(figures[i].key)) && (i || NUMBER("mpi.ranks") > 0), "%s",
		    figures[i].name);
	say(line, NUMBER("dropped.samples") > 0, "%.0f dropped samples", NUMBER("dropped.samples"));
	say(line, *line->text, "reasons in the JSON");
}

static const struct {
	const char *label;
	void (*write)(const json_t *fingerprint, struct clauses *line);
	int importance; /* the lowest stays longest */
} details[] = {
	{"CPUs", cpu_line, 1},	       {"Memory", memory_line, 2},
	{"Killed", killed_line, 1},    {"MPI", mpi_line, 1},
	{"Nodes", nodes_line, 1},      {"GPU", gpu_line, 1},
	{"Data", data_line, 3},	       {"Files", costly_files_line, 1},
	{"Files", file_count_line, 6}, {"Pipeline", pipeline_line, 0},
	{"Folded", folded_line, 0},    {"RDMA", rdma_line, 4},
	{"Code", code_line, 4},	       {"Maths", arithmetic_line, 5},
	{"Energy", energy_line, 4},    {"Phases", phases_line, 3},
	{"Runtime", runtime_line, 5},  {"Dropped", dropped_line, 0},
	{"Missing", missing_line, 7},
};

void details_add(struct page *page, const json_t *fingerprint, size_t room)
{
	struct clauses lines[COUNT_OF(details)] = {0};

	for (int importance = 0; importance <= details[COUNT_OF(details) - 1].importance;
	     importance++) {
		for (size_t i = 0; i < COUNT_OF(details) && room; i++) {
			if (details[i].importance != importance)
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
