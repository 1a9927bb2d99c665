#include "control/scale/queues/table.h"

#define QUEUES(ROW)                                                                                \
	ROW(work_queue)                                                                            \
	ROW(slurm_queue)

#define DECLARE(name) extern const struct queue_kind name##_kind;
#define VARIANT(name) &name##_kind.variant,

QUEUES(DECLARE)

struct variant_table queue_table = {
	.name = "queue",
	.meaning = "The queue whose tasks the workers run. A key that the chosen type does not use "
		   "is ignored, with a warning.",
	.variants = {QUEUES(VARIANT)},
};
