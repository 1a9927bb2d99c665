#include "host/schedulers/pals.h"

#include <stddef.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

struct apinfo_table {
	size_t item_bytes, offset;
	int count;
};

/* Versions 1 to 5 all begin so, and add only to the end. */
struct apinfo_header {
	int version;
	size_t file_bytes;
	struct apinfo_table networks, commands, ranks, nodes;
};

static bool lies_within(const struct apinfo_table *table, size_t file_bytes)
{
	return table->count > 0 && table->item_bytes &&
	       table->offset >= sizeof(struct apinfo_header) && table->offset <= file_bytes &&
	       (size_t)table->count <= (file_bytes - table->offset) / table->item_bytes;
}

void pals_read_size(const char *path, double *ranks, double *nodes)
{
	AUTO_CLOSE int file = path ? file_open_regular(path, 0) : -1;
	struct apinfo_header header;

	if (file < 0 || read(file, &header, sizeof(header)) != sizeof(header) ||
	    header.version < 1 || !lies_within(&header.ranks, header.file_bytes) ||
	    !lies_within(&header.nodes, header.file_bytes))
		return;
	*ranks = header.ranks.count;
	*nodes = header.nodes.count;
}
