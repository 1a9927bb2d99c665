#include "host/cpu_cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MIN_QUOTA_US 1000
#define STAT_FILE_BYTES 512

static const char *const controllers[HIERARCHY_COUNT] = {"cpu", "cpuacct", "cpuset", "freezer", ""};

static int open_in(const char *directory, const char *file)
{
	AUTO_FREE char *path = directory ? alloc_printf("%s/%s", directory, file) : NULL;

	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool has_file(const char *directory, const char *file)
{
	AUTO_CLOSE int descriptor = open_in(directory, file);

	return descriptor >= 0;
}

static bool read_period(struct cpu_cgroup *cgroup)
{
	const char *directory = cgroup->directories[HIERARCHY_CPU];
	AUTO_FREE char *limit = file_text("%s/cpu.max", directory);

	cgroup->is_v1 = !limit;
	return limit ? sscanf(limit, "%*s %" SCNu64, &cgroup->period_us) == 1
		     : file_number(&cgroup->period_us, "%s/cpu.cfs_period_us", directory);
}

/* A v1 cpu.stat has no CPU time. That comes from cpuacct, or on a hybrid system from v2. */
static bool open_v1_usage(struct cpu_cgroup *cgroup)
{
	cgroup->usage_fd = open_in(cgroup->directories[HIERARCHY_CPUACCT], "cpuacct.usage");
	if (cgroup->usage_fd < 0)
		cgroup->usage_fd = open_in(cgroup->directories[HIERARCHY_UNIFIED], "cpu.stat");
	return cgroup->usage_fd >= 0;
}

bool cpu_cgroup_open(struct cpu_cgroup *cgroup, const char *root, const char *path,
		     struct error *error)
{
	char **directories = cgroup->directories;
	struct stat status;

	*cgroup = (struct cpu_cgroup){.path = alloc_string(path), .usage_fd = -1};
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		directories[i] = cgroup_directory(root, path, controllers[i]);
	cgroup->stat_fd = open_in(directories[HIERARCHY_CPU], "cpu.stat");
	cgroup->pressure_fd = open_in(directories[HIERARCHY_UNIFIED], "cpu.pressure");
	if (cgroup->stat_fd >= 0 && read_period(cgroup) &&
	    (!cgroup->is_v1 || open_v1_usage(cgroup)) &&
	    !stat(directories[HIERARCHY_CPU], &status)) {
		cgroup->inode = status.st_ino;
		return true;
	}
	cpu_cgroup_close(cgroup);
	error_set(error, "cgroup %s has no CPU controller, or nothing counts its CPU time", path);
	return error_remedy(error,
			    "With cgroup v2, write +cpu to its parent's cgroup.subtree_control. "
			    "With cgroup v1, create it under both cpu and cpuacct.");
}

/* On cgroup v1 a new cpuset is empty, and no process can enter it, so copy the parent's. */
static void inherit_cpuset(const char *directory)
{
	static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};
	bool is_v2 = has_file(directory, "cgroup.controllers");

	if (is_v2)
		return;
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		AUTO_FREE char *list = file_text("%s/../%s", directory, files[i]);

		if (list)
			file_set(list, "%s/%s", directory, files[i]);
	}
}

bool cpu_cgroup_create(struct cpu_cgroup *cgroup, const char *root, const char *parent,
		       const char *name, struct error *error)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", strcmp(parent, "/") != 0 ? parent : "", name);
	char *made[HIERARCHY_COUNT] = {0};
	bool is_made = true;

	for (int i = 0; is_made && i < HIERARCHY_COUNT; i++) {
		AUTO_FREE char *above = cgroup_directory(root, parent, controllers[i]);
		AUTO_FREE char *directory = above ? alloc_printf("%s/%s", above, name) : NULL;

		if (directory && !mkdir(directory, 0755))
			inherit_cpuset(made[i] = TAKE(directory));
		else if (directory && errno != EEXIST)
			is_made = error_system(error, "cannot make the cgroup %s", directory);
	}
	is_made = is_made && cpu_cgroup_open(cgroup, root, path, error);
	for (int i = 0; i < HIERARCHY_COUNT; i++) {
		if (made[i] && !is_made)
			rmdir(made[i]);
		free(made[i]);
	}
	return is_made;
}

/* Cgroup v1 is not delegated, since it would not keep the user's processes inside the cgroup. */
void cpu_cgroup_delegate(const struct cpu_cgroup *cgroup, const struct user *user)
{
	static const char *const files[] = {"cgroup.procs", "cgroup.threads",
					    "cgroup.subtree_control", "."};
	AUTO_CLOSE int folder = open_in(cgroup->directories[HIERARCHY_UNIFIED], ".");

	if (!user->is_other || cgroup->is_v1)
		return;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (fchownat(folder, files[i], user->uid, user->gid, 0))
			return;
}

void cpu_cgroup_close(struct cpu_cgroup *cgroup)
{
	if (!cgroup->path)
		return;
	free(cgroup->path);
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		free(cgroup->directories[i]);
	close_descriptor(&cgroup->stat_fd);
	close_descriptor(&cgroup->usage_fd);
	close_descriptor(&cgroup->pressure_fd);
	*cgroup = (struct cpu_cgroup){0};
}

static bool read_stat_file(int descriptor, char text[STAT_FILE_BYTES])
{
	ssize_t size = descriptor < 0 ? -1 : pread(descriptor, text, STAT_FILE_BYTES - 1, 0);

	text[size > 0 ? size : 0] = '\0';
	return size > 0;
}

/* The text is either a v2 cpu.stat, or cpuacct.usage, which is a bare number of nanoseconds. */
static double parse_used_s(const char *text)
{
	uint64_t used_us;

	return file_field(text, "usage_usec", &used_us) ? used_us / 1e6 : strtod(text, NULL) / 1e9;
}

bool cpu_cgroup_read(const struct cpu_cgroup *cgroup, struct cpu_reading *reading)
{
	char text[STAT_FILE_BYTES];
	uint64_t periods = 0;

	if (!read_stat_file(cgroup->stat_fd, text))
		return false;
	file_field(text, "nr_throttled", &periods);
	reading->throttled_periods_s = periods * cgroup->period_us / 1e6;
	if (cgroup->usage_fd >= 0 && !read_stat_file(cgroup->usage_fd, text))
		return false;
	reading->used_s = parse_used_s(text);

	const char *total =
		read_stat_file(cgroup->pressure_fd, text) ? strstr(text, "total=") : NULL;

	reading->pressure_s = total ? strtod(total + strlen("total="), NULL) / 1e6 : NAN;
	return true;
}

static const char *quota_file(const struct cpu_cgroup *cgroup)
{
	return cgroup->is_v1 ? "cpu.cfs_quota_us" : "cpu.max";
}

double cpu_cgroup_quota_cores(struct cpu_cgroup *cgroup)
{
	read_period(cgroup);

	AUTO_FREE char *text =
		file_text("%s/%s", cgroup->directories[HIERARCHY_CPU], quota_file(cgroup));
	double quota_us = strtod(text ?: "", NULL);

	return quota_us > 0 ? quota_us / cgroup->period_us : INFINITY;
}

static char *effective_cpus(const char *directory, const char *relative)
{
	if (!directory)
		return NULL;
	return file_text("%s/%s/cpuset.cpus.effective", directory, relative)
		       ?: file_text("%s/%s/cpuset.effective_cpus", directory, relative);
}

char *cpu_cgroup_cpus(const struct cpu_cgroup *cgroup)
{
	return effective_cpus(cgroup->directories[HIERARCHY_CPUSET], ".");
}

char *cpu_cgroup_parent_cpus(const struct cpu_cgroup *cgroup)
{
	return effective_cpus(cgroup->directories[HIERARCHY_CPUSET], "..");
}

pid_list cpu_cgroup_pids(const struct cpu_cgroup *cgroup)
{
	pid_list pids = {0};

	cgroup_pids(cgroup->directories[HIERARCHY_CPU], &pids, &(struct error){0});
	return pids;
}

bool cpu_cgroup_enter(const struct cpu_cgroup *cgroup)
{
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		if (cgroup->directories[i] &&
		    !file_set("0", "%s/cgroup.procs", cgroup->directories[i]))
			return false;
	return true;
}

char *setting_read(const char *directory, const char *file)
{
	uint64_t is_frozen;

	/*
	 * On cgroup v1, freezer.state also reflects the ancestors and can read FREEZING, so use
	 * self_freezing.
	 */
	if (!strcmp(file, "freezer.state") &&
	    file_number(&is_frozen, "%s/freezer.self_freezing", directory))
		return alloc_string(is_frozen ? "FROZEN" : "THAWED");

	AUTO_FREE char *value = file_text("%s/%s", directory, file);

	/*
	 * On cgroup v2, an empty list cannot be written back to a cpuset that is in use, so return
	 * the effective list.
	 */
	return value && !*value ? file_text("%s/%s.effective", directory, file) : TAKE(value);
}

bool setting_is_unlimited(const char *directory, const char *file, const char *value)
{
	/*
	 * "max" is for cpu.max, "-1" for cpu.cfs_quota_us, and "0" for cpu.idle and cgroup.freeze.
	 */
	if (strcmp(file, "cpuset.cpus") != 0)
		return text_starts_with(value, "max") ||
		       text_is_in(value, NAME_LIST("-1", "0", "THAWED"));

	AUTO_FREE char *all = effective_cpus(directory, "..");

	return !all || !strcmp(value, all);
}

char *setting_expected_readback(const struct setting *setting, const char *value)
{
	const char *period = strcmp(setting->file, "cpu.max") ? NULL : strchr(value, ' ');

	return alloc_printf("%s%s", setting->text, period ?: "");
}

static struct setting setting_in(const char *directory, const char *file, const char *text)
{
	struct setting setting = {has_file(directory, file) ? directory : NULL, file, ""};

	if (snprintf(setting.text, sizeof(setting.text), "%s", text) >= (int)sizeof(setting.text))
		setting.directory = NULL;
	return setting;
}

/* Only the quota is written, so that cpu.max keeps its period. */
struct setting setting_for_quota(const struct cpu_cgroup *cgroup, double cores)
{
	struct setting setting = {cgroup->directories[HIERARCHY_CPU], quota_file(cgroup), ""};

	if (isinf(cores))
		snprintf(setting.text, sizeof(setting.text), cgroup->is_v1 ? "-1" : "max");
	else
		snprintf(setting.text, sizeof(setting.text), "%.0f",
			 fmax(floor(cores * cgroup->period_us + 1e-6), MIN_QUOTA_US));
	return setting;
}

/* Linux before 5.15 has no cpu.idle, so the lowest weight is used there. */
struct setting setting_for_idle_class(const struct cpu_cgroup *cgroup)
{
	const char *directory = cgroup->directories[HIERARCHY_CPU];

	if (has_file(directory, "cpu.idle"))
		return setting_in(directory, "cpu.idle", "1");
	return cgroup->is_v1 ? setting_in(directory, "cpu.shares", "2")
			     : setting_in(directory, "cpu.weight", "1");
}

struct setting setting_for_cpus(const struct cpu_cgroup *cgroup, const char *list)
{
	return setting_in(cgroup->directories[HIERARCHY_CPUSET], "cpuset.cpus", list);
}

/* The v2 freezer is preferred, since processes that it has frozen can still be killed. */
struct setting setting_for_freezer(const struct cpu_cgroup *cgroup, bool is_frozen)
{
	struct setting setting = setting_in(cgroup->directories[HIERARCHY_UNIFIED], "cgroup.freeze",
					    is_frozen ? "1" : "0");

	return setting.directory ? setting
				 : setting_in(cgroup->directories[HIERARCHY_FREEZER],
					      "freezer.state", is_frozen ? "FROZEN" : "THAWED");
}
