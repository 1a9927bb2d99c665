#include "model/job_names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define UUID "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
#define MIN_STUB_BYTES 9

static bool begins_uuid(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (UUID[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i]))
			return false;
	return true;
}

bool job_name_is_run_id(const char *name)
{
	size_t length = strlen(name ?: ""), whole = strlen(UUID);

	if (length > MIN_STUB_BYTES && length <= whole && name[length - 1] == '+')
		return begins_uuid(name, length - 1);
	return length >= whole && begins_uuid(name + length - whole, whole);
}

bool job_name_is_generic(const char *name)
{
	return job_name_is_run_id(name) ||
	       text_is_in(name, NAME_LIST("wrap", "sbatch", "interactive", "bash", "sh", "STDIN"));
}

bool job_script_is_spooled(const char *path)
{
	/* Slurm, PBS and LSF */
	return text_matches_any(basename(path),
				NAME_LIST("slurm_script", "[0-9]*.SC", "[0-9]*.[0-9]*.shell"));
}
