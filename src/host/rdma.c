#include "host/rdma.h"

#include <glob.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

struct counter_files {
	const char *sent, *received;
	unsigned unit;
	uint64_t ceiling; /* where the counter may stick */
};

static const struct counter_files byte_files[] = {
	/* InfiniBand and most RoCE. Nothing in sysfs says whether these have 32 bits or 64. */
	{"counters/port_xmit_data", "counters/port_rcv_data", 4, UINT32_MAX},
	/* EFA */
	{"hw_counters/tx_bytes", "hw_counters/rx_bytes", 1, UINT64_MAX},
	/* Soft RoCE, in kernels where it counts more than packets */
	{"hw_counters/sent_bytes", "hw_counters/rcvd_bytes", 1, UINT64_MAX},
	{0},
};

/* Omni-Path puts its count of flits into InfiniBand's files. */
static const struct counter_files flit_files[] = {
	{"counters/port_xmit_data", "counters/port_rcv_data", 8, UINT64_MAX},
	{0},
};

static const struct counter_files packet_files[] = {
	{"counters/port_xmit_packets", "counters/port_rcv_packets", 1, UINT32_MAX},
	{"hw_counters/tx_pkts", "hw_counters/rx_pkts", 1, UINT64_MAX},
	{"hw_counters/sent_pkts", "hw_counters/rcvd_pkts", 1, UINT64_MAX},
	{0},
};

struct counter_pair {
	uint64_t sent, received;
};

struct meter {
	const struct counter_files
		*files; /* NULL without counters, or once they cannot be trusted */
	struct counter_pair first, last;
};

struct port_state {
	struct rdma_port totals;
	char *directory;
	struct meter bytes, packets;
};

struct rdma {
	ARRAY(struct port_state) ports;
};

static const struct rdma_traffic unknown = {NAN, NAN};

static bool read_counters(const char *directory, const struct counter_files *files,
			  struct counter_pair *out)
{
	return file_number(&out->sent, "%s/%s", directory, files->sent) &&
	       file_number(&out->received, "%s/%s", directory, files->received);
}

static struct meter open_meter(const char *directory, const struct counter_files *layouts)
{
	struct counter_pair first;

	for (const struct counter_files *files = layouts; files->sent; files++)
		if (read_counters(directory, files, &first))
			return (struct meter){files, first, first};
	return (struct meter){0};
}

/* By its driver, hfi1, since udev may have renamed the device. */
static bool is_omni_path(const char *directory)
{
	AUTO_FREE char *link = alloc_printf("%s/../../device/driver", directory);
	AUTO_FREE char *driver = realpath(link, NULL);

	return driver && text_starts_with(basename(driver), "hfi");
}

/* `name` is the end of `directory`: DEVICE/ports/NUMBER. */
static struct port_state open_port(const char *directory, const char *name)
{
	return (struct port_state){
		.totals = {alloc_copy(name, strcspn(name, "/")), strtoul(basename(name), NULL, 10),
			   unknown, unknown},
		.directory = alloc_string(directory),
		.bytes = open_meter(directory, is_omni_path(directory) ? flit_files : byte_files),
		.packets = open_meter(directory, packet_files),
	};
}

struct rdma *rdma_open(const char *root, struct error *error)
{
	AUTO_FREE char *devices = alloc_printf("%s/sys/class/infiniband/", root);
	AUTO_FREE char *pattern = alloc_printf("%s*/ports/*", devices);
	CLEANUP(globfree) glob_t found = {0};
	struct rdma *rdma = alloc_zeroed(1, sizeof(*rdma));
	bool counted = false;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct port_state port =
			open_port(found.gl_pathv[i], found.gl_pathv[i] + strlen(devices));

		counted |= port.bytes.files || port.packets.files;
		array_push(&rdma->ports, port);
	}
	if (counted)
		return rdma;
	error_set(error, found.gl_pathc ? "the RDMA devices on this node have no counters"
					: "no RDMA device on this node");
	rdma_close(rdma);
	return NULL;
}

static struct rdma_traffic poll_meter(struct meter *meter, const char *directory)
{
	const struct counter_files *files = meter->files;
	struct counter_pair now;

	if (!files || !read_counters(directory, files, &now))
		return unknown;
	/* A reset clears both directions, even if only one still shows it. */
	if (now.sent < meter->last.sent || now.received < meter->last.received ||
	    now.sent == files->ceiling || now.received == files->ceiling) {
		meter->files = NULL;
		return unknown;
	}
	meter->last = now;
	return (struct rdma_traffic){(double)(now.sent - meter->first.sent) * files->unit,
				     (double)(now.received - meter->first.received) * files->unit};
}

void rdma_poll(struct rdma *rdma)
{
	array_each (port, &rdma->ports) {
		port->totals.bytes = poll_meter(&port->bytes, port->directory);
		port->totals.packets = poll_meter(&port->packets, port->directory);
	}
}

const struct rdma_port *rdma_port(const struct rdma *rdma, size_t index)
{
	return index < rdma->ports.count ? &rdma->ports.items[index].totals : NULL;
}

void rdma_close(struct rdma *rdma)
{
	if (!rdma)
		return;
	array_each (port, &rdma->ports) {
		free(port->totals.device);
		free(port->directory);
	}
	array_free(&rdma->ports);
	free(rdma);
}
