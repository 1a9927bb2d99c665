#include "store/jobs/job.h"

#include <time.h>

#include "model/schema/define.h"

#include "store/jobs/job.def"

double job_start_s(const struct job_row *job)
{
	struct tm moment = {0};

	return strptime(job->started_at ?: "", "%FT%T", &moment) ? (double)timegm(&moment) : NAN;
}
