/* The `mpi` of a first site file, from what mpirun and srun say of themselves. */
#include <string.h>

#include "base/log.h"
#include "base/tool.h"
#include "deploy/files/site_mpi.h"
#include "host/schedulers/slurm.h"

#define PATIENCE_S 20

/* The first that matches counts: MVAPICH's launcher is Hydra too. */
static const struct {
	const char *sign, *before_version, *library, *plugin;
} libraries[] = {
	{"Open MPI", ") ", "openmpi", "pmix"},		 {"OpenRTE", ") ", "openmpi", "pmix"},
	{"Intel(R) MPI", "Version", "intelmpi", "pmi2"}, {"mvapich", NULL, "mvapich", "pmi2"},
	{"HYDRA", "Version:", "mpich", "pmi2"},
};

/* Older releases answer on standard error. NULL if it fails. */
static char *answer_of(char *program, char *option)
{
	char *words[] = {"sh", "-c", "exec \"$0\" \"$1\" 2>&1", program, option, NULL};
	AUTO_FREE char *answer = NULL;

	return tool_run(&(struct tool){words, .answer = &answer, .timeout_s = PATIENCE_S},
			&(struct error){0})
		       ? TAKE(answer)
		       : NULL;
}

static json_t *version_after(const char *text, const char *mark)
{
	const char *start = mark ? strstr(text, mark) : NULL;

	if (!start)
		return NULL;
	start += strlen(mark);
	start += strspn(start, " \t");

	size_t length = strspn(start, "0123456789.");

	return length ? json_stringn(start, length) : NULL;
}

json_t *site_find_mpi(void)
{
	AUTO_FREE char *about = answer_of("mpirun", "--version");

	for (size_t i = 0; about && i < COUNT_OF(libraries); i++) {
		if (!strcasestr(about, libraries[i].sign))
			continue;

		return json_pack("{s:s, s:o*, s:s*}", "library", libraries[i].library, "version",
				 version_after(about, libraries[i].before_version), "launcher",
				 slurm_lacks_mpi_plugin(libraries[i].plugin) ? "mpirun" : NULL);
	}
	log_warning("found no mpirun of a known library, so the file has no `mpi`, and MPI steps "
		    "may fail. Add it, or load your MPI's module and make the file again.");
	return NULL;
}
