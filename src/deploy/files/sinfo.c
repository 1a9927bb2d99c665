/* A first site file, from Slurm's own account of its partitions. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/tool.h"
#include "base/units.h"
#include "deploy/files/site_mpi.h"
#include "host/runtimes/table.h"
#include "host/schedulers/slurm.h"
#include "host/schedulers/slurm_cluster.h"
#include "model/schema/yaml.h"

#define HEADER                                                                                     \
	"# From Slurm's sinfo. Check the runtime and mpi, and add storage, snippets and images.\n"

#define SURVEY_MINUTES 5

static json_t *describe(const struct slurm_partition *partition)
{
	return json_pack(
		"{s:o, s:o, s:o, s:o*, s:o, s:s*}", "name", json_text(partition->name), "nodes",
		json_count(partition->nodes), "cores", json_count(partition->cores), "memory",
		partition->memory_bytes > 0 ? json_sprintf("%.0fM", partition->memory_bytes / MIB)
					    : NULL,
		"gpus", json_count(partition->gpus), "time_limit", partition->time_limit);
}

static void find_target(json_t *partition, const char *folder, bool surveys)
{
	char *name = (char *)json_text_at(partition, "name");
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
	if (!access(path, F_OK))
		json_object_set_new(partition, "target", json_text(relative));
}

bool site_generate(const char *path, bool surveys, struct error *error)
{
	AUTO_FREE char *answer = NULL, *folder = file_folder_of(path);
	AUTO_TEXT_LIST text_list command = slurm_partitions_command();
	AUTO_FREE char **sinfo = text_list_vector(&command);
	AUTO_JSON json_t *partitions = json_array();

	if (!access(path, F_OK)) {
		error_set(error, "'%s' is there already", path);
		return error_remedy(error, "Name a new file.");
	}
	if (!tool_run(&(struct tool){sinfo, .answer = &answer}, error))
		return error_remedy(error, "Run it where Slurm's commands work. For PBS or LSF, "
					   "write the file by hand.");

	CLEANUP(slurm_partitions_free) slurm_partition_list found = slurm_parse_partitions(answer);

	array_each (partition, &found)
		json_array_append_new(partitions, describe(partition));
	each_item (partition, partitions)
		find_target(partition, folder, surveys);

	AUTO_JSON json_t *site = json_pack("{s:s, s:s, s:o*, s:O}", "scheduler", "slurm", "runtime",
					   runtime_installed_for(NULL)->name, "mpi",
					   site_find_mpi(), "partitions", partitions);
	AUTO_FCLOSE FILE *file = fopen(path, "wxe");

	if (file && fputs(HEADER, file) >= 0 && yaml_print(site, file) && !fflush(file))
		return true;
	error_system(error, "cannot write to '%s'", path);
	return error_remedy(error, "Name a file in a folder that you may write to.");
}
