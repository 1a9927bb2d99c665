#include "formats/import/unsupported.h"

#include <string.h>

#include "base/alloc.h"
#include "formats/import/importer.h"

#define SEARCHED_BYTES 65536
#define PBS_LOG "Import the files in the server's server_priv/accounting instead."
#define RECORD_IT "Record the job with `whorl run` instead."
#define NEXTFLOW_TRACE "Import the file that `nextflow run -with-trace` writes instead."
#define UNPACK "Unpack it, as in `zcat FILE | whorl import -`."

static const struct {
	const char *marks[2];
	const char *name;
	const char *remedy; /* NULL for sacct's */
} texts[] = {
	{{"CPU Efficiency:", "Job ID:"}, "the output of seff", NULL},
	{{"JobId=", "JobName="}, "the output of `scontrol show job`", NULL},
	{{"JobId=", "ProcCnt="}, "Slurm's job completion log", NULL},
	{{"JOBID", "NODELIST(REASON)"}, "the output of squeue", NULL},
	{{"\"job_id\"", "\"job_state\""}, "the JSON of squeue or scontrol", NULL},
	{{"jobs:", "allocation_nodes:"}, "the output of `sacct --yaml`", "Use `sacct --json`."},
	{{"Job Id:", "Job_Name ="}, "the output of `qstat -f`", PBS_LOG},
	{{"\"pbs_version\"", "\"pbs_server\""}, "the JSON of qstat", PBS_LOG},
	{{"Job id", "Time Use"}, "the output of qstat", PBS_LOG},
	{{"Job ID", "Req'd"}, "the output of qstat", PBS_LOG},
	{{"\"JOB_FINISH\" ", ""}, "LSF's lsb.acct", RECORD_IT},
	{{"Job <", "User <"}, "the output of LSF's bacct, bhist or bjobs", RECORD_IT},
	{{"JOBID", "FROM_HOST"}, "the output of LSF's bjobs", RECORD_IT},
	{{"Sender: LSF System", ""}, "a job report of LSF", RECORD_IT},
	{{"jobnumber", "ru_wallclock"}, "the output of Grid Engine's qacct", RECORD_IT},
	{{"# Version:", "DO NOT MODIFY THIS FILE"}, "Grid Engine's accounting file", RECORD_IT},
	{{"ClusterId", "RemoteWallClockTime"}, "HTCondor's history", RECORD_IT},
	{{"Command being timed:", ""}, "the output of GNU time", RECORD_IT},
	{{"darshan log version", ""}, "a Darshan log", RECORD_IT},
	{{"\"workflowName\"", "\"calls\""}, "Cromwell's metadata", RECORD_IT},
	{{"<html", "Nextflow"}, "Nextflow's HTML report", NEXTFLOW_TRACE},
	{{"nextflow.cli.", ""}, "Nextflow's log", NEXTFLOW_TRACE},
	{{"Building DAG of jobs", ""},
	 "Snakemake's log",
	 "Import the rules' benchmark files, or sacct's output, instead."},
	{{"\"schema\"", "\"wall_s\""},
	 "a fingerprint already",
	 "Give it to `whorl size` as it is."},
};

static const struct {
	const char *start, *name, *remedy;
} binaries[] = {
	{"\x1f\x8b", "compressed with gzip", UNPACK},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK},
	{"\xfd\x37zXZ", "compressed with xz", UNPACK},
	{"BZh", "compressed with bzip2", UNPACK},
	{"PK", "a workbook or a zip archive", "Unpack it, or save it as CSV in UTF-8."},
	{"SQLite format", "an SQLite database", "If it is a profile, give it to `whorl size`."},
	{"", "not plain text; it may be UTF-16", "Save it as text in UTF-8."},
};

bool unsupported_identify(const char *text, struct error *error)
{
	AUTO_FREE char *start = alloc_checked(strndup(text, SEARCHED_BYTES));

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (!strstr(start, texts[i].marks[0]) || !strstr(start, texts[i].marks[1]))
			continue;
		error_set(error, "it is %s, which whorl does not import", texts[i].name);
		if (texts[i].remedy)
			error_remedy(error, "%s", texts[i].remedy);
		else
			error_remedy(error, "Import the output of sacct instead. %s",
				     sacct_importer.how_to_write);
		return true;
	}
	return false;
}

bool unsupported_refuse_binary(const char *bytes, struct error *error)
{
	size_t i = 0;

	while (strncmp(bytes, binaries[i].start, strlen(binaries[i].start)) != 0)
		i++;
	error_set(error, "it is %s", binaries[i].name);
	return error_remedy(error, "%s", binaries[i].remedy);
}
