#include "control/scale/providers/table.h"

#include "model/schema/define.h"

#include "control/scale/providers/table.def"

#define PROVIDERS(ROW)                                                                             \
	ROW(local)                                                                                 \
	ROW(slurm)                                                                                 \
	ROW(kubernetes)                                                                            \
	ROW(commands)

#define DECLARE(name) extern const struct provider_kind name##_provider;
#define VARIANT(name) &name##_provider.variant,

PROVIDERS(DECLARE)

struct variant_table provider_table = {
	.name = "provider",
	.meaning = "How workers are started. A key that the chosen type does not use is ignored, "
		   "with a warning.",
	.variants = {PROVIDERS(VARIANT)},
	.shared_keys = provider_shared_keys_schema,
};
