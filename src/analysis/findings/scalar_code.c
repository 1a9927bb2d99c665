#include <string.h>

#include "analysis/findings/finding.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SCALAR 0.4
#define LEAST_COMPUTE 0.4
#define LONGEST_NAME 40

/* What vectors would save depends on the algorithm, so this has no cost. */
static bool scalar_code_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double scalar = fingerprint->cpu.scalar_share;
	double vector = fingerprint->cpu.vector_share;
	const struct fingerprint_object *most = NULL;

	array_each (object, &fingerprint->cpu.objects)
		if (!most || object->scalar_s > fmax(most->scalar_s, 0))
			most = object;
	if (!(scalar >= LEAST_SCALAR && scalar >= 2 * vector && most &&
	      fingerprint->budget[PART_COMPUTE] >= LEAST_COMPUTE))
		return false;

	AUTO_FREE char *name = text_printable(basename(most->path), LONGEST_NAME);

	out->summary =
		alloc_printf("%s of the compute time is scalar floating point, mostly in %s.",
			     SHARE_TEXT(scalar), name);
	out->advice = alloc_string("Use a build or library that is vectorized for this processor, "
				   "or compile with -O3 -march=native.");
	return true;
}

const struct finding_rule scalar_code_rule = {.id = "scalar-code", .detect = scalar_code_detect};
