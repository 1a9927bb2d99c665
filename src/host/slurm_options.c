#include "host/slurm_options.h"

#include <string.h>

#include "base/text.h"

bool slurm_option_counts_threads(const char *text)
{
	return strstr(text, "--threads-per-core") || strstr(text, "--ntasks-per-core") ||
	       strstr(text, "--hint") || strstr(text, "--extra-node-info") ||
	       text_starts_with(text, "-B");
}
