#include "store/jobs/job.h"

#include "model/schema/define.h"

#include "store/jobs/job.def"
