#include "host/ports.h"

#include <dirent.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "host/process.h"

#define WORD_DIGITS 8

bool ports_parse(const char *line, struct port *port, uint64_t *inode)
{
	char digits[4 * WORD_DIGITS + 1];
	unsigned state;

	*port = (struct port){0};
	if (sscanf(line, "%*u: %32[0-9A-F]:%" SCNx32 " %*s %x %*s %*s %*s %*s %*s %" SCNu64, digits,
		   &port->number, &state, inode) != 4 ||
	    state != TCP_LISTEN)
		return false;

	/* The kernel prints each word as it lies in memory. */
	size_t words = strlen(digits) / WORD_DIGITS;

	for (size_t i = 0; i < words; i++)
		sscanf(digits + i * WORD_DIGITS, "%8" SCNx32, &port->address[4 - words + i]);
	if (words == 1 && port->address[3])
		port->address[2] = htonl(0xffff);
	return true;
}

static void add_descriptors(struct ports *ports, pid_t pid, struct map *sockets)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/fd", pid);
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char target[32] = "";
		uint64_t inode;

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		if (sscanf(target, "socket:[%" SCNu64, &inode) == 1)
			map_obtain(sockets, &inode);
		ports->has_virtual_machine |= !strcmp(target, "anon_inode:kvm-vm");
	}
	if (folder)
		closedir(folder);
}

/* Listeners come first, and the rest of the table can be long. */
static void add_listeners(struct ports *ports, pid_t pid, const char *table,
			  const struct map *sockets)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/net/%s", pid, table), *line = NULL;
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	size_t size = 0;
	struct port port;
	uint64_t inode;

	if (!file || getline(&line, &size, file) < 0)
		return;
	while (getline(&line, &size, file) > 0 && ports_parse(line, &port, &inode)) {
		port.network = process_namespace(pid, "net");
		if (map_find(sockets, &inode))
			array_push(&ports->list, port);
	}
}

void ports_find(struct ports *ports, const pid_list *pids)
{
	CLEANUP(map_clear)
	struct map sockets = {.key_size = sizeof(uint64_t), .item_size = sizeof(uint64_t)};
	CLEANUP(map_clear)
	struct map networks = {.key_size = sizeof(uint32_t), .item_size = sizeof(uint32_t)};

	array_each (pid, pids) {
		AUTO_FREE char *name = file_text("/proc/%d/comm", *pid);

		ports->has_virtual_machine |= text_starts_with(name ?: "", "qemu-system");
		add_descriptors(ports, *pid, &sockets);
	}
	array_each (pid, pids) {
		uint32_t network = sockets.count ? process_namespace(*pid, "net") : 0;

		if (!network || map_find(&networks, &network))
			continue;
		map_obtain(&networks, &network);
		add_listeners(ports, *pid, "tcp", &sockets);
		add_listeners(ports, *pid, "tcp6", &sockets);
	}
}
