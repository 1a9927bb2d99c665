#include "control/colocate/admission.h"

/* Jobs in the idle class may oversubscribe the spare cores a little, so that none is left idle. */
#define LEAST_SPARE_CORES (-0.5)

enum admission admission_decide(const struct job_demand *demand,
				const struct spare_resources *spare)
{
	bool interferes = demand->is_memory_bound && spare->sensitive;

	if (interferes && !spare->has_resctrl)
		return ADMISSION_INTERFERES;
	if (demand->peak_bytes > spare->memory_bytes)
		return ADMISSION_NO_MEMORY;
	if (spare->cores < LEAST_SPARE_CORES)
		return ADMISSION_NO_CORES;
	return interferes		     ? ADMISSION_PARTITIONED
	       : isnan(demand->memory_share) ? ADMISSION_TRIAL
					     : ADMISSION_FREE;
}
