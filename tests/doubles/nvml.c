/*
 * A stand-in for libnvidia-ml.so.1, modelled on the NVML reference and not on a recording. It reads
 * these variables, each prefixed with NVML_DOUBLE_, at every call. For those marked *, "none" makes
 * the figure unavailable.
 *
 *   PID_FILE        a file of pids; those that are alive are on the GPU
 *   MPS_FILE     *  the same, for clients of MPS
 *   GRAPHICS_FILE   the same, for those with a graphics context
 *   INSTANCE        with it, MIG divides that GPU in three, and this one has the processes (none)
 *   LIST_STATUS     what listing processes returns (0)
 *   DEVICES         how many GPUs there are (2)
 *   DEVICE          which of them has the processes (0)
 *   BARRED          a GPU that the caller may not open (none)
 *   INIT_STATUS     what initialisation returns (0)
 *   UTILIZATION  *  percent, of each GPU (80)
 *   SM           *  percent, of each process; 0 gives no samples (60)
 *   MEMORY       *  bytes, of each process (1 GiB)
 *   CORES        *  of each GPU, which has 40 GiB and runs at up to 1,410 MHz (6912)
 *   POWER_MW     *  (200000)
 *   ENERGY_MJ    *  the counter (POWER_MW times the monotonic clock)
 */
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NONE (-1)
#define MAX_PROCESSES 1024
#define SETTING(name, fallback) setting("NVML_DOUBLE_" name, fallback)

enum {
	SUCCESS = 0,
	INVALID_ARGUMENT = 2,
	NOT_SUPPORTED = 3,
	NO_PERMISSION = 4,
	NOT_FOUND = 6,
	INSUFFICIENT_SIZE = 7,
	DRIVER_NOT_LOADED = 9,
};

struct process {
	uint32_t pid;
	uint64_t memory;
};

struct sample {
	uint32_t pid;
	uint64_t time;
	uint32_t sm, memory, encoder, decoder;
};

static long long setting(const char *variable, long long fallback)
{
	const char *text = getenv(variable);

	if (!text)
		return fallback;
	return strcmp(text, "none") == 0 ? NONE : strtoll(text, NULL, 10);
}

static double now_s(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* A handle is the index plus one, and an instance's has its own index plus one above that. */
#define INSTANCE_BITS 8
#define IS_INSTANCE(device) ((device) >> INSTANCE_BITS)

static uintptr_t handle_in_use(void)
{
	return (SETTING("DEVICE", 0) + 1) | (SETTING("INSTANCE", NONE) + 1) << INSTANCE_BITS;
}

static int is_divided(uintptr_t device)
{
	return IS_INSTANCE(handle_in_use()) && device == (uintptr_t)SETTING("DEVICE", 0) + 1;
}

static unsigned list_pids(uintptr_t device, const char *variable, pid_t *pids)
{
	const char *path = getenv(variable);
	FILE *file = path && device == handle_in_use() ? fopen(path, "re") : NULL;
	unsigned count = 0;

	if (!file)
		return 0;
	while (count < MAX_PROCESSES && fscanf(file, "%d", &pids[count]) == 1)
		count += kill(pids[count], 0) == 0 || errno == EPERM;
	fclose(file);
	return count;
}

static long long power_mw(void)
{
	return SETTING("POWER_MW", 200000);
}

int nvmlInit_v2(void)
{
	return SETTING("INIT_STATUS", SUCCESS);
}

int nvmlShutdown(void)
{
	return SUCCESS;
}

const char *nvmlErrorString(int status)
{
	if (status == NO_PERMISSION)
		return "Insufficient Permissions";
	return status == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = SETTING("DEVICES", 2);
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *device)
{
	if (index == SETTING("BARRED", NONE))
		return NO_PERMISSION;
	*device = index + 1;
	return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(uintptr_t device __attribute__((unused)), unsigned *count)
{
	*count = 7;
	return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(uintptr_t device, unsigned index, uintptr_t *instance)
{
	*instance = device | (index + 1) << INSTANCE_BITS;
	return is_divided(device) && index < 3 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetName(uintptr_t device, char *name, unsigned size)
{
	snprintf(name, size, "Test GPU %u%s", (uint8_t)device - 1,
		 IS_INSTANCE(device) ? " MIG 1g.5gb" : "");
	return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(uintptr_t device __attribute__((unused)), uint64_t bytes[3])
{
	bytes[0] = 40ULL << 30;
	bytes[1] = 39ULL << 30;
	bytes[2] = 1ULL << 30;
	return SUCCESS;
}

int nvmlDeviceGetNumGpuCores(uintptr_t device __attribute__((unused)), unsigned *cores)
{
	*cores = SETTING("CORES", 6912);
	return SETTING("CORES", 0) == NONE ? NOT_SUPPORTED : SUCCESS;
}

/* Kind 2 is the memory's clock. */
int nvmlDeviceGetMaxClockInfo(uintptr_t device __attribute__((unused)), unsigned kind,
			      unsigned *megahertz)
{
	*megahertz = kind == 2 ? 1215 : 1410;
	return SUCCESS;
}

/* The caller is an ordinary user. */
static int list_processes(uintptr_t device, const char *variable, unsigned *count,
			  struct process *processes)
{
	pid_t pids[MAX_PROCESSES];
	unsigned capacity = *count;

	if (is_divided(device))
		return NO_PERMISSION;
	*count = list_pids(device, variable, pids);
	if (*count > capacity)
		return INSUFFICIENT_SIZE;
	for (unsigned i = 0; i < *count; i++)
		processes[i] = (struct process){pids[i], SETTING("MEMORY", 1 << 30)};
	return SETTING("LIST_STATUS", SUCCESS);
}

int nvmlDeviceGetComputeRunningProcesses(uintptr_t device, unsigned *count,
					 struct process *processes)
{
	return list_processes(device, "NVML_DOUBLE_PID_FILE", count, processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses(uintptr_t device, unsigned *count,
					    struct process *processes)
{
	if (SETTING("MPS_FILE", 0) == NONE)
		return NOT_SUPPORTED;
	return list_processes(device, "NVML_DOUBLE_MPS_FILE", count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses(uintptr_t device, unsigned *count,
					  struct process *processes)
{
	return list_processes(device, "NVML_DOUBLE_GRAPHICS_FILE", count, processes);
}

int nvmlDeviceGetProcessUtilization(uintptr_t device, struct sample *samples, unsigned *count,
				    unsigned long long after_us)
{
	pid_t pids[MAX_PROCESSES];
	unsigned capacity = *count;
	long long percent = SETTING("SM", 60);
	uint64_t time_us = now_s(CLOCK_REALTIME) * 1e6;

	if (IS_INSTANCE(device))
		return INVALID_ARGUMENT;
	if (percent == NONE)
		return NOT_SUPPORTED;
	*count = list_pids(device, "NVML_DOUBLE_PID_FILE", pids);
	if (!*count || !percent)
		return NOT_FOUND;
	if (*count > capacity)
		return INSUFFICIENT_SIZE;
	for (unsigned i = 0; i < *count; i++)
		samples[i] = (struct sample){.pid = pids[i],
					     .time = time_us > after_us ? time_us : after_us + 1,
					     .sm = percent};
	return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned percents[2])
{
	long long percent = SETTING("UTILIZATION", 80);

	if (IS_INSTANCE(device))
		return INVALID_ARGUMENT;
	percents[0] = percent;
	percents[1] = 0;
	return percent == NONE ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetPowerUsage(uintptr_t device __attribute__((unused)), unsigned *milliwatts)
{
	*milliwatts = power_mw();
	return power_mw() == NONE ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(uintptr_t device __attribute__((unused)),
					unsigned long long *millijoules)
{
	long long energy = SETTING("ENERGY_MJ", power_mw() * now_s(CLOCK_MONOTONIC));

	*millijoules = energy;
	return energy < 0 ? NOT_SUPPORTED : SUCCESS;
}
