#include "analysis/findings/culprits.h"
#include "base/units.h"

#define LEAST_NARROW 0.5
#define LEAST_COMPUTE 0.4
/* Good builds often stop at 256 bits, where 512 gains little. */
#define WIDE_BITS 256

static double if_narrow(const struct code_time *time, const void *context __attribute__((unused)))
{
	return time->work == WORK_VECTOR_128;
}

/* Distributions build for the oldest processor that they support. */
static bool narrow_vectors_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double narrow = fingerprint->cpu.vector_share_by_bits[VECTOR_128];
	double offered = fingerprint->machine.vector_bits;

	if (!(narrow >= LEAST_NARROW && offered >= WIDE_BITS &&
	      fingerprint->budget[PART_COMPUTE] >= LEAST_COMPUTE))
		return false;
	out->summary = alloc_printf("%s of the compute time uses 128-bit vectors, but this "
				    "processor has %.0f-bit vectors.",
				    SHARE_TEXT(narrow), offered);
	out->advice =
		alloc_string("Use a build or an image made for this processor (-march=native).");
	culprits_add(out, job->code, if_narrow, NULL);
	return true;
}

const struct finding_rule narrow_vectors_rule = {
	.id = "narrow-vectors", .detect = narrow_vectors_detect, .is_hint = true};
