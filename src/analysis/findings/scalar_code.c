#include <string.h>

#include "analysis/findings/finding.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_SCALAR 0.4
#define LEAST_COMPUTE 0.4
#define LONGEST_NAME 40

/* What vectors would save depends on the algorithm, so this has no cost. */
static bool scalar_code_detect(const json_t *fingerprint, struct finding *out)
{
	double scalar = json_number_at(fingerprint, "cpu.scalar_share");
	double vector = json_number_at(fingerprint, "cpu.vector_share");
	json_t *object, *most = NULL;
	size_t index;

	json_array_foreach (json_at(fingerprint, "cpu.objects"), index, object)
		if (!most ||
		    json_number_at(object, "scalar_s") > fmax(json_number_at(most, "scalar_s"), 0))
			most = object;
	if (!(scalar >= LEAST_SCALAR && scalar >= 2 * vector && most &&
	      json_number_at(fingerprint, "budget.compute") >= LEAST_COMPUTE))
		return false;

	AUTO_FREE char *name = text_printable(basename(json_text_at(most, "path")), LONGEST_NAME);

	out->summary = alloc_printf(
		"%s of the computing is floating point on one number at a time, most of it in %s.",
		SHARE_TEXT(scalar), name);
	out->advice = alloc_string("Use a build or library with vector kernels for this processor, "
				   "or compile with -O3 -march=native.");
	return true;
}

const struct finding_rule scalar_code_rule = {"scalar-code", scalar_code_detect};
