#include "capture/probes/walks.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define WALK_STEP_RECORDS 64
#define MAX_WALKED_AT_ONCE 400

void walk_threads(const struct loaded_probes *loaded, enum hook hook, record_list *records,
		  record_list_callback *take, void *context)
{
	AUTO_CLOSE int walk = loader_iterate(loaded, hook, 0);
	size_t used = 0;

	for (ssize_t got = 1; walk >= 0 && (got > 0 || (got < 0 && errno == EAGAIN));) {
		if (used == records->capacity * sizeof(struct record) && take &&
		    records->capacity >= MAX_WALKED_AT_ONCE) {
			records->count = records->capacity;
			take(records, context);
			used = 0;
		} else if (used == records->capacity * sizeof(struct record)) {
			records->capacity = records->capacity * 2 + WALK_STEP_RECORDS;
			records->items = alloc_resize(records->items, records->capacity,
						      sizeof(struct record));
		}
		got = read(walk, (char *)records->items + used,
			   records->capacity * sizeof(struct record) - used);
		used += MAX(got, 0);
	}
	records->count = used / sizeof(struct record);
}
