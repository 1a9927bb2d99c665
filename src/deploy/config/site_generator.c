#include "deploy/config/site_generator.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/tool.h"
#include "deploy/config/site.h"
#include "host/schedulers/slurm.h"
#include "host/schedulers/slurm_cluster.h"
#include "model/schema/path.h"
#include "model/schema/scalar.h"
#include "model/schema/writer.h"
#include "model/schema/yaml.h"

#define HEADER                                                                                     \
	"# Generated from sinfo. Check `runtime` and `mpi`, and add storage, snippets and "        \
	"images.\n"
#define SURVEY_MINUTES 5
#define MPIRUN_TIMEOUT_S 20

/* The first match counts, since MVAPICH's launcher is Hydra too. */
static const struct {
	const char *banner, *before_version, *library, *plugin;
} libraries[] = {
	{"Open MPI", ") ", "openmpi", "pmix"},		 {"OpenRTE", ") ", "openmpi", "pmix"},
	{"Intel(R) MPI", "Version", "intelmpi", "pmi2"}, {"mvapich", NULL, "mvapich", "pmi2"},
	{"HYDRA", "Version:", "mpich", "pmi2"},
};

static char *version_after(const char *text, const char *mark)
{
	const char *start = mark ? strstr(text, mark) : NULL;

	if (!start)
		return NULL;
	start += strlen(mark);
	start += strspn(start, " \t");

	size_t length = strspn(start, "0123456789.");

	return length ? alloc_copy(start, length) : NULL;
}

static void find_mpi(struct site_mpi *mpi)
{
	/* Older releases print their version on standard error. */
	char *words[] = {"sh", "-c", "exec mpirun --version 2>&1", NULL};
	AUTO_FREE char *about = NULL;
	bool has_run =
		tool_run(&(struct tool){words, .answer = &about, .timeout_s = MPIRUN_TIMEOUT_S},
			 &(struct error){0});

	for (size_t i = 0; has_run && i < COUNT_OF(libraries); i++) {
		if (!strcasestr(about, libraries[i].banner))
			continue;
		mpi->library = alloc_string(libraries[i].library);
		mpi->version = version_after(about, libraries[i].before_version);
		if (slurm_lacks_mpi_plugin(libraries[i].plugin))
			mpi->launcher = alloc_string("mpirun");
		return;
	}
	log_warning(
		"found no mpirun of a known MPI library, so the file has no `mpi` and MPI steps "
		"may fail. Add the key, or load your MPI module and generate the file again.");
}

/* Returns the target's path from the folder, or NULL if there is none. */
static char *find_target(const char *name, const char *folder, bool surveys)
{
	AUTO_FREE char *self = tool_self(), *relative = alloc_printf("targets/%s.json", name);
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, relative),
		       *targets = alloc_printf("%s/targets", folder);
	AUTO_TEXT_LIST text_list command = slurm_whole_node_command(name, SURVEY_MINUTES);

	text_list_extend(&command, NAME_LIST(self, "survey", "--quick", "--quiet", "--name", name,
					     "-o", path));

	AUTO_FREE char **survey = text_list_vector(&command);
	struct error error;

	if (surveys && access(path, F_OK) && file_make_folders(targets)) {
		log_progress("Surveying a node of %s.", name);
		if (!tool_run(&(struct tool){.words = survey}, &error))
			log_warning("%s has no target: %s", name, error.cause);
	}
	return access(path, F_OK) ? NULL : TAKE(relative);
}

static json_t *describe_site(const char *sinfo_output, const char *folder, bool surveys)
{
	CLEANUP(slurm_partitions_free)
	slurm_partition_list found = slurm_parse_partitions(sinfo_output);
	CLEANUP(site_free) struct site site;
	struct schema_place runtime = schema_find(site_schema(), "runtime");

	schema_init(site_schema(), &site);
	site.scheduler = SCHEDULER_SLURM;
	scalar_from_text(runtime.key, &site.runtime, runtime_installed_for(NULL)->name);
	schema_start_list(&site.partitions);
	array_each (listed, &found) {
		struct site_partition *partition = schema_append(site_partition, &site.partitions);

		partition->name = alloc_string(listed->name);
		partition->target = find_target(listed->name, folder, surveys);
		partition->nodes = listed->nodes;
		partition->cores = listed->cores;
		partition->memory = listed->memory_bytes > 0 ? listed->memory_bytes : NAN;
		partition->gpus = listed->gpus;
		partition->time_limit = quantity_seconds(listed->time_limit ?: "", 60);
	}
	find_mpi(&site.mpi);
	return schema_to_sparse_json(site_schema(), &site);
}

bool site_generate(const char *path, bool surveys, struct error *error)
{
	AUTO_FREE char *answer = NULL, *folder = file_folder_of(path);
	AUTO_TEXT_LIST text_list command = slurm_partitions_command();
	AUTO_FREE char **sinfo = text_list_vector(&command);

	if (!access(path, F_OK)) {
		error_set(error, "'%s' already exists", path);
		return error_remedy(error, "Name a new file.");
	}
	if (!tool_run(&(struct tool){sinfo, .answer = &answer}, error))
		return error_remedy(error, "Run this where Slurm's commands work. For PBS or LSF, "
					   "write the file by hand.");

	AUTO_JSON json_t *site = describe_site(answer, folder, surveys);
	AUTO_FCLOSE FILE *file = fopen(path, "wxe");

	if (file && fputs(HEADER, file) >= 0 && yaml_print(site, file) && !fflush(file))
		return true;
	error_system(error, "cannot write to '%s'", path);
	return error_remedy(error, "Name a file in a writable folder.");
}
