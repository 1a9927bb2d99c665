#include "host/controls.h"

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
#define METER_BYTES 512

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

static bool read_period(struct controls *controls)
{
	const char *directory = controls->directories[HIERARCHY_CPU];
	AUTO_FREE char *limit = file_text("%s/cpu.max", directory);

	controls->is_v1 = !limit;
	return limit ? sscanf(limit, "%*s %" SCNu64, &controls->period_us) == 1
		     : file_number(&controls->period_us, "%s/cpu.cfs_period_us", directory);
}

bool controls_open(struct controls *controls, const char *root, const char *path,
		   struct error *error)
{
	char **directories = controls->directories;
	struct stat status;

	*controls = (struct controls){.path = alloc_string(path)};
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		directories[i] = cgroup_directory(root, path, controllers[i]);
	controls->stat = open_in(directories[HIERARCHY_CPU], "cpu.stat");
	controls->pressure = open_in(directories[HIERARCHY_UNIFIED], "cpu.pressure");
	controls->usage = open_in(directories[HIERARCHY_ACCOUNT], "cpuacct.usage");
	if (controls->usage < 0)
		controls->usage = open_in(directories[HIERARCHY_UNIFIED], "cpu.stat");
	if (controls->stat >= 0 && controls->usage >= 0 && read_period(controls) &&
	    !stat(directories[HIERARCHY_CPU], &status)) {
		controls->id = status.st_ino;
		return true;
	}
	controls_close(controls);
	error_set(error, "cgroup %s has no CPU controller, or nothing counts its CPU time", path);
	return error_remedy(error,
			    "With cgroup v2, write +cpu to its parent's cgroup.subtree_control. "
			    "With cgroup v1, create it under both cpu and cpuacct.");
}

/* Version 1 starts a cpuset empty, and lets nothing into an empty one. */
static void inherit_cpuset(const char *directory)
{
	static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};

	for (size_t i = 0; i < COUNT_OF(files) && !has_file(directory, "cgroup.controllers"); i++) {
		AUTO_FREE char *list = file_text("%s/../%s", directory, files[i]);

		if (list)
			file_set(list, "%s/%s", directory, files[i]);
	}
}

bool controls_make(struct controls *controls, const char *root, const char *parent,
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
	is_made = is_made && controls_open(controls, root, path, error);
	for (int i = 0; i < HIERARCHY_COUNT; i++) {
		if (made[i] && !is_made)
			rmdir(made[i]);
		free(made[i]);
	}
	return is_made;
}

/* Only version 2 keeps a user's processes within what was delegated. */
void controls_delegate(const struct controls *controls, const struct user *user)
{
	static const char *const files[] = {"cgroup.procs", "cgroup.threads",
					    "cgroup.subtree_control", "."};
	AUTO_CLOSE int folder = open_in(controls->directories[HIERARCHY_UNIFIED], ".");

	for (size_t i = 0; user->is_other && !controls->is_v1 && i < COUNT_OF(files); i++)
		if (fchownat(folder, files[i], user->uid, user->gid, 0))
			return;
}

void controls_close(struct controls *controls)
{
	if (!controls->path)
		return;
	free(controls->path);
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		free(controls->directories[i]);
	close_descriptor(&controls->stat);
	close_descriptor(&controls->usage);
	close_descriptor(&controls->pressure);
	*controls = (struct controls){0};
}

static bool read_meter(int descriptor, char text[METER_BYTES])
{
	ssize_t size = descriptor < 0 ? -1 : pread(descriptor, text, METER_BYTES - 1, 0);

	text[size > 0 ? size : 0] = '\0';
	return size > 0;
}

bool controls_read(const struct controls *controls, struct cpu_reading *reading)
{
	char text[METER_BYTES];
	uint64_t periods = 0, used_us;

	if (!read_meter(controls->stat, text))
		return false;
	file_field(text, "nr_throttled", &periods);
	reading->throttled_s = periods * controls->period_us / 1e6;
	if (controls->is_v1 && !read_meter(controls->usage, text))
		return false;
	reading->used_s =
		file_field(text, "usage_usec", &used_us) ? used_us / 1e6 : strtod(text, NULL) / 1e9;

	const char *total = read_meter(controls->pressure, text) ? strstr(text, "total=") : NULL;

	reading->pressure_s = total ? strtod(total + strlen("total="), NULL) / 1e6 : NAN;
	return true;
}

double controls_quota_cores(struct controls *controls)
{
	read_period(controls);

	struct setting setting = setting_of_quota(controls, INFINITY);
	AUTO_FREE char *text = file_text("%s/%s", setting.directory, setting.file);
	double quota_us = strtod(text ?: "", NULL);

	return quota_us > 0 ? quota_us / controls->period_us : INFINITY;
}

static char *effective_cpus(const char *directory, const char *whose)
{
	return file_text("%s/%s/cpuset.cpus.effective", directory, whose)
		       ?: file_text("%s/%s/cpuset.effective_cpus", directory, whose);
}

char *controls_cpus(const struct controls *controls, const char *whose)
{
	const char *directory = controls->directories[HIERARCHY_CPUSET];

	return directory ? effective_cpus(directory, whose) : NULL;
}

pid_list controls_pids(const struct controls *controls)
{
	pid_list pids = {0};

	cgroup_pids(controls->directories[HIERARCHY_CPU], &pids, &(struct error){0});
	return pids;
}

bool controls_enter(const struct controls *controls)
{
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		if (controls->directories[i] &&
		    !file_set("0", "%s/cgroup.procs", controls->directories[i]))
			return false;
	return true;
}

char *setting_read(const char *directory, const char *file)
{
	uint64_t is_frozen;

	/* The state of version 1 also shows an ancestor's freezing, and how far it has come. */
	if (!strcmp(file, "freezer.state") &&
	    file_number(&is_frozen, "%s/freezer.self_freezing", directory))
		return alloc_string(is_frozen ? "FROZEN" : "THAWED");

	AUTO_FREE char *value = file_text("%s/%s", directory, file);

	/* Version 2 lets no cpuset that is in use go back to an empty list. */
	return value && !*value ? file_text("%s/%s.effective", directory, file) : TAKE(value);
}

bool setting_is_lifted(const char *directory, const char *file, const char *value)
{
	if (strcmp(file, "cpuset.cpus") != 0)
		return text_starts_with(value, "max") ||
		       text_is_in(value, NAME_LIST("-1", "0", "THAWED"));

	AUTO_FREE char *all = effective_cpus(directory, "..");

	return !all || !strcmp(value, all);
}

char *setting_result(const struct setting *setting, const char *value)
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

/* Version 2 keeps its period when it is given only a quota. */
struct setting setting_of_quota(const struct controls *controls, double cores)
{
	struct setting setting = {controls->directories[HIERARCHY_CPU],
				  controls->is_v1 ? "cpu.cfs_quota_us" : "cpu.max", ""};

	if (isinf(cores))
		snprintf(setting.text, sizeof(setting.text), controls->is_v1 ? "-1" : "max");
	else
		snprintf(setting.text, sizeof(setting.text), "%.0f",
			 fmax(floor(cores * controls->period_us + 1e-6), MIN_QUOTA_US));
	return setting;
}

/* Linux before 5.15 has no cpu.idle, and the lowest weight comes closest. */
struct setting setting_of_idle_class(const struct controls *controls)
{
	const char *directory = controls->directories[HIERARCHY_CPU];

	if (has_file(directory, "cpu.idle"))
		return setting_in(directory, "cpu.idle", "1");
	return controls->is_v1 ? setting_in(directory, "cpu.shares", "2")
			       : setting_in(directory, "cpu.weight", "1");
}

struct setting setting_of_cpus(const struct controls *controls, const char *list)
{
	return setting_in(controls->directories[HIERARCHY_CPUSET], "cpuset.cpus", list);
}

/* The v2 freezer is preferred, since processes that it has frozen can still be killed. */
struct setting setting_of_freezer(const struct controls *controls, bool is_frozen)
{
	struct setting setting = setting_in(controls->directories[HIERARCHY_UNIFIED],
					    "cgroup.freeze", is_frozen ? "1" : "0");

	return setting.directory ? setting
				 : setting_in(controls->directories[HIERARCHY_FREEZER],
					      "freezer.state", is_frozen ? "FROZEN" : "THAWED");
}
